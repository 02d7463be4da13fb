import { basename, dirname, resolve } from "node:path/posix";
import { checkK3sRelease, k3sImagesName } from "../../artifacts/k3s.ts";
import { cannotAdopt, type Legacy } from "../../engine/legacy.ts";
import { architectures } from "../../engine/program-review.ts";
import type { Reader } from "../../engine/recognition.ts";
import type { K3sUnit } from "../../host/processes.ts";
import { type K3sLayout, marks } from "../../host/record.ts";
import { unitPath } from "../../host/unit-file.ts";
import type { Variables } from "../../inventory/types.ts";
import type { Strings } from "../../spec/cluster.ts";
import type { K3sInheritance } from "../../spec/inheritance/k3s.ts";
import { yamlMap } from "../../spec/k3s-options/kinds.ts";
import { optionOfVariable, refusedOptions, splitToken } from "../../spec/k3s-options/table.ts";
import { Mismatch } from "../../spec/kinds.ts";
import { defaultRegistries, k3sPart, pathsOf, usualUnits } from "../layout.ts";
import { readOptions } from "./options.ts";
import { type Doubt, type ForeignService, readService } from "./service.ts";

/** What one host says. Some of it means something only beside what the others say. */
export interface NodeLegacy extends Legacy {
  readonly k3s: K3sInheritance;
  readonly layout: K3sLayout;
  readonly joinUrl?: string;
  readonly hasImages: boolean;
  readonly isMember: boolean;
  /** A server gives the agents a token of their own. */
  readonly hasAgentToken: boolean;
  /** An agent was never given a lasting token. */
  readonly hasBootstrapToken: boolean;
}

/** These follow from the cluster's state, and never come from a record. */
export const stateKeys = /^(cluster-init|server|(agent-)?token(-file)?)$/;

/** Pure. */
export function readNodeLegacy(reader: Reader, running: K3sUnit, layout: K3sLayout): NodeLegacy {
  const { unit, version } = running;
  const paths = pathsOf(layout);
  const service = readService(reader, unit);
  const { own, dropIns, doubts: ofOptions } = readOptions(reader, service);
  const [program = ""] = service.command;
  const registries = readRegistries(reader, { ...own, ...dropIns });
  const doubts = [
    ...(service.doubts.length > 0 ? service.doubts : [...checkService(reader, service, running, layout), ...ofOptions]),
    ...checkOptions({ ...own, ...dropIns }),
    ...registries.doubts,
  ];

  const programMark = (name: string, candidates: readonly string[]): Strings => {
    const [found] = candidates.flatMap((path) => {
      const stat = reader.stat(path);
      return stat ? [`${version}\n${stat.size} ${stat.modified} ${path}\n`] : [];
    });
    return found ? { [marks.program(name)]: found } : {};
  };
  const images = k3sImagesName(architectures[reader.facts.machine] ?? "amd64");
  const archives = [images.replace(".tar.zst", ""), "k3s-airgap-images"].flatMap((stem) =>
    [".tar.zst", ".tar.gz", ".tar"].map((ending) => `${paths.images}/${stem}${ending}`),
  );
  const ofImages = programMark(images, archives);
  const target = reader.link(layout.dataDir);
  const beside = { options: dropIns, environment: withoutOptions(service.lasting) };
  const replaced = [
    paths.environment,
    layout.configFile,
    paths.token,
    ...(registries.content ? [defaultRegistries] : []),
  ];
  const token = reader.text(own["token-file"]?.toString()) ?? own.token?.toString() ?? "";
  return {
    layout,
    settings: { k3s_version: version ? `v${version}` : null, k3s_install_dir: dirname(program), ip: layout.address },
    ownSettings: ["ip"],
    k3s: {
      unit,
      options: Object.fromEntries(Object.entries(own).filter(([key]) => !stateKeys.test(key))),
      environment: withoutOptions(service.environment),
      unitSettings: service.unitSettings,
      registries: registries.content,
      beside,
      environmentFiles: service.environmentFiles,
      dataDirTarget: target && resolve(dirname(layout.dataDir), target),
    },
    claims: [unitPath(unit), ...replaced.filter((path) => reader.text(path) !== undefined)],
    services: [k3sPart],
    formed: [k3sPart],
    marks: { ...programMark("k3s", [program]), ...ofImages },
    obstacles: doubts.map(({ cause, fix }) => cannotAdopt(reader.host, cause, fix)),
    joinUrl: own.server?.toString(),
    // Most releases write a member's name on SQLite too, so only etcd's log tells.
    isMember: layout.datastore === "embedded" && reader.stat(paths.etcdLog) !== undefined,
    hasImages: Object.keys(ofImages).length > 0,
    hasAgentToken: "agent-token" in own || "agent-token-file" in own,
    hasBootstrapToken: token.trim() !== "" && splitToken(token.trim()).password === undefined,
  };
}

function withoutOptions(environment: Strings): Strings {
  return Object.fromEntries(Object.entries(environment).filter(([name]) => !optionOfVariable.has(name)));
}

function checkService(reader: Reader, service: ForeignService, running: K3sUnit, layout: K3sLayout): readonly Doubt[] {
  const { unit, args, environmentFiles, version } = running;
  const [program = "", ...read] = service.command;
  const doubts: Doubt[] = [];
  const blanksAside = (words: readonly string[]): string => words.join("").replace(/\s/g, "");
  if (blanksAside(read) !== blanksAside(args) || service.environmentFiles.join() !== environmentFiles.join()) {
    doubts.push({
      cause: `systemd has other arguments or environment files for ${unit}.service than ${unitPath(unit)} gives`,
      fix: `compare it with \`systemctl cat ${unit}\`; if it was edited, reload systemd and restart k3s`,
    });
  }
  if (basename(program) !== "k3s" || !version) {
    const cause = `${unit}.service runs ${program}, which ${version ? "is not called k3s" : "tells no release of k3s"}`;
    doubts.push({ cause, fix: "have it run a release of k3s, under that name or through a link with it" });
  }
  for (const { cause } of version ? checkK3sRelease(version) : []) {
    doubts.push({ cause, fix: "bring it to one of those with the tool that built the cluster" });
  }
  for (const other of usualUnits.filter((one) => one !== unit && reader.stat(unitPath(one)))) {
    doubts.push({
      cause: `${unitPath(other)} is there beside ${unit}.service`,
      fix: "disable and delete the unused one",
    });
  }
  // No `config.yaml` can unset what the environment gives.
  const fatal = ["K3S_CLUSTER_INIT", "K3S_URL"].filter((name) => layout.role === "server" && service.lasting[name]);
  for (const name of fatal) {
    const cause = `a drop-in or an environment file that ${unit}.service insists on sets ${name}, which kubekeel must decide`;
    doubts.push({ cause, fix: `move it to ${layout.configFile}` });
  }
  return doubts;
}

function checkOptions(given: Variables): readonly Doubt[] {
  return Object.entries(refusedOptions)
    .filter(([key]) => !stateKeys.test(key) && given[key] !== undefined && given[key] !== false)
    .map(([key, why]) => ({ cause: `it runs with ${key}, and kubekeel ${why}`, fix: "do without that option first" }));
}

/** A file that `private-registry` names is the operator's on every node. */
function readRegistries(reader: Reader, given: Variables): { content?: Variables; doubts: readonly Doubt[] } {
  if ((given["private-registry"] ?? defaultRegistries) !== defaultRegistries) return { doubts: [] };
  try {
    const sections = Object.entries(yamlMap(reader.text(defaultRegistries) ?? "")).filter(([, one]) => one !== null);
    return { content: sections.length > 0 ? Object.fromEntries(sections) : undefined, doubts: [] };
  } catch (error) {
    if (!(error instanceof Mismatch)) throw error;
    return { doubts: [{ cause: `${defaultRegistries} is not ${error.expected}`, fix: "correct it" }] };
  }
}
