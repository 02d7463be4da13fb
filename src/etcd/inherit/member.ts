import { basename } from "node:path/posix";
import { isLegacyEtcd } from "../../artifacts/versions.ts";
import { filesOf, type Reader } from "../../engine/recognition.ts";
import { flagsOf } from "../../host/processes.ts";
import type { MemberLayout } from "../../host/record.ts";
import type { InheritedMember } from "../../spec/inheritance/etcd.ts";
import { mountedFolder } from "../container.ts";
import type { RecognisedMember } from "../recognise.ts";
import { sourceOf } from "./source.ts";
import { readStarter, type Starter } from "./starter.ts";
import { type SortedVariables, sortVariables, variableOf } from "./variables.ts";

/** A member that runs, with what it and its cluster say of it. */
export interface RunningMember extends RecognisedMember {
  readonly layout: MemberLayout;
  readonly version: string;
  readonly peerUrls: readonly string[];
}

export interface MemberLegacy extends Pick<SortedVariables, "settings" | "tuning"> {
  readonly running: RunningMember;
  readonly starter: Starter;
  readonly inherited: InheritedMember;
}

const tlsFlags = ["", "peer-"].flatMap((side) => ["trusted-ca-file", "cert-file", "key-file"].map((one) => side + one));

/** A string says why kubekeel could not restart it as it is. */
export function inheritMember(reader: Reader, running: RunningMember): MemberLegacy | string {
  const { layout, process, settings: flags, version, peerUrls } = running;
  const starter = readStarter(reader, process);
  if (typeof starter === "string") return starter;
  const { settings, tuning, urls, kept, unsupported } = sortVariables(flags, version);
  if (unsupported.length > 0)
    return `${layout.name} runs with ${unsupported.join(", ")}, which kubekeel does not support`;
  if (!layout.dataDir) return `${layout.name} has its data in its container alone`;
  const [peerUrl] = peerUrls;
  if (!peerUrl || peerUrls.length > 1) return `${layout.name} has ${peerUrls.length} peer URLs, and kubekeel keeps one`;
  if (peerUrl.startsWith("http:") !== Boolean(layout.plaintext))
    return `${layout.name} has TLS for its clients or for its peers, and not for both`;

  const { paths } = filesOf(reader, process, flags, layout.plaintext ? [] : tlsFlags);
  const { authorityFile, server, admin, address, accessAddress, unit } = layout;
  const peerAuthority = paths["peer-trusted-ca-file"] ?? authorityFile;
  if (reader.text(peerAuthority) !== reader.text(authorityFile))
    return `${layout.name} has one CA for its clients and another for its peers`;
  const onHost = Object.entries(paths).map(([flag, path]) => [variableOf(flag), path]);
  const environment = { ...kept, ...Object.fromEntries(onHost) };
  const others = Object.entries(kept).filter(([name]) => !onHost.some(([translated]) => translated === name));
  const unseen = unseenFile(running, starter, starter.runtime === "host" ? Object.fromEntries(others) : environment);
  if (unseen) return `${layout.name} needs ${unseen}, which it would not find at that path after a restart`;

  const peer = {
    certificate: paths["peer-cert-file"] ?? server.certificate,
    key: paths["peer-key-file"] ?? server.key,
  };
  const { runtime, service, pod } = starter;
  // A unit may also read a file that is not etcd's alone, such as /etc/environment.
  const environmentFile = process.environmentFiles.findLast(
    (path) => !pod && path.startsWith("/etc/") && basename(path).includes("etcd"),
  );
  const configuration = flagsOf(process.args)["config-file"] ?? process.environment.ETCD_CONFIG_FILE;
  const source = sourceOf(reader, pod?.path ?? (configuration && process.onHost(configuration)));
  const inherited = {
    unit,
    environmentFile: environmentFile ?? `/etc/${unit}.env`,
    ...(!layout.plaintext && { tls: { authorityFile, server, peer, admin } }),
    environment,
    ...(isLegacyEtcd(version) && { wasLegacy: true as const }),
    ...(pod && { pod }),
    origin: {
      runtime,
      address,
      accessAddress,
      urls: { ...urls, ETCD_INITIAL_ADVERTISE_PEER_URLS: peerUrl },
      service,
      ...(source && { source }),
    },
  };
  return { running, starter, settings, tuning, inherited };
}

/** A pod keeps its own volumes, and a system container gives way to the host. kubekeel's has the data and the CA's folder. */
function unseenFile(
  { layout, process }: RunningMember,
  { runtime }: Starter,
  environment: InheritedMember["environment"],
): string | undefined {
  const named = Object.values(environment).flatMap((value) => value.match(/(?<=^|[,=])\/[^,]+/g) ?? []);
  if (process.setting === "host") return undefined;
  if (runtime === "kubeadm" || runtime === "host") return named.find((path) => process.onHost(path) !== path);
  return named.find((path) => ![layout.dataDir, mountedFolder(layout)].some((folder) => path.startsWith(`${folder}/`)));
}
