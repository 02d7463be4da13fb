import { resolve } from "node:path/posix";
import { mapOf, type Reader, type Recognised } from "../engine/recognition.ts";
import { flagsOf, type K3sUnit } from "../host/processes.ts";
import type { K3sLayout } from "../host/record.ts";
import { fromYaml } from "../kubernetes/documents.ts";
import type { Strings } from "../spec/cluster.ts";
import { readService } from "./inherit/service.ts";
import { parseEnvironmentFile } from "./inherit/systemd.ts";
import { certificateFolders, defaultConfigFile, defaultDataDir, pathsOf, stateQuestions } from "./layout.ts";

export interface RecognisedK3s extends Recognised {
  readonly layout: K3sLayout;
  readonly version?: string;
  /** The CA that it trusts, which tells its cluster. */
  readonly authority?: string;
}

const shortFlags: Strings = { c: "config", d: "data-dir", i: "node-ip" };

const variables: Strings = {
  K3S_CONFIG_FILE: "config",
  K3S_DATA_DIR: "data-dir",
  K3S_NODE_NAME: "node-name",
  K3S_DATASTORE_ENDPOINT: "datastore-endpoint",
};

/** The role is in the arguments: ansible-role-k3s calls an agent's unit `k3s` too. */
export function recogniseK3s(reader: Reader, running: K3sUnit): readonly RecognisedK3s[] {
  const { unit, args, version } = running;
  const role = args.find((word) => word === "server" || word === "agent");
  if (!role) return [];
  const { configFile, options } = optionsOf(reader, running);
  const first = (name: string): string | undefined => options[name]?.replace(/,.*/s, "");
  const { addresses, defaultRoute } = reader.facts;
  const ofFlannel = addresses.find((one) => one.interface === options["flannel-iface"] && !one.address.includes(":"));
  const address = first("node-ip") ?? (ofFlannel ?? defaultRoute)?.address ?? "127.0.0.1";
  const layout: K3sLayout = {
    name: (options["node-name"] ?? reader.facts.hostname).toLowerCase(),
    role,
    unit,
    address,
    accessAddress: options["advertise-address"] ?? address,
    httpsPort: Number(options["https-listen-port"] ?? 6443),
    dataDir: resolve("/", options["data-dir"] ?? defaultDataDir),
    configFile,
    datastore: options["datastore-endpoint"] ? "outside" : "embedded",
    dnsDomain: options["cluster-domain"] ?? "cluster.local",
    serviceSubnet: first("service-cidr") ?? "10.43.0.0/16",
    podSubnet: first("cluster-cidr") ?? "10.42.0.0/16",
    flannel: options["flannel-backend"] ?? "vxlan",
    encryptsSecrets: options["secrets-encryption"] === "true",
  };
  reader.asked.push(stateQuestions(layout), { certificates: certificateFolders(layout) });
  const { issuedToken, issuedAgentToken, api } = pathsOf(layout);
  const files = mapOf([
    ["token", reader.text(issuedToken)],
    ["agent-token", reader.text(issuedAgentToken)],
  ]);
  return [
    {
      summary: `k3s ${version ?? ""}, the ${role} ${layout.name}, as ${unit}.service, with its data in ${layout.dataDir}`,
      layout,
      version,
      authority: reader.text(role === "server" ? api.authority : `${layout.dataDir}/agent/server-ca.crt`),
      secrets:
        role === "server" ? [{ group: "k3s", folder: `${layout.dataDir}/server`, needed: ["token"], files }] : [],
    },
  ];
}

/** k3s puts its files' options before its arguments, so both beat the environment. */
function optionsOf(
  reader: Reader,
  { unit, args, environmentFiles }: K3sUnit,
): { configFile: string; options: Strings } {
  const renamed = (given: Strings, names: Strings): Strings =>
    Object.fromEntries(Object.entries(given).map(([name, value]) => [names[name] ?? name, value]));
  const service = readService(reader, unit);
  const ofFiles = environmentFiles.flatMap((path) => parseEnvironmentFile(reader.text(path) ?? ""));
  const given = Object.entries({ ...service.environment, ...service.lasting, ...Object.fromEntries(ofFiles) });
  const environment = renamed(Object.fromEntries(given.filter(([, value]) => value)), variables);
  const flags = renamed(flagsOf(args), shortFlags);
  const configFile = environment.config ?? flags.config ?? defaultConfigFile;
  const dropIns = reader.folder(`${configFile}.d`).filter(([path]) => /\.ya?ml$/i.test(path));
  const configured = [reader.text(configFile), ...dropIns.map(([, text]) => text)]
    .flatMap((text) => Object.entries(fromYaml<object>(text)[0] ?? {}))
    .map(([name, value]) => [name, String(value)]);
  return { configFile, options: { ...environment, ...Object.fromEntries(configured), ...flags } };
}
