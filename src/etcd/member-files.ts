import { isOwed } from "../engine/observed-host.ts";
import type { WantedContent } from "../engine/wanted-files.ts";
import type { MemberLayout } from "../host/record.ts";
import { commandLine, environmentFile, serviceFile, unitPath } from "../host/unit-file.ts";
import type { EtcdRuntime, Strings } from "../spec/cluster.ts";
import type { ListedMember } from "./client.ts";
import { containerSections } from "./container.ts";
import { bootstrapFile, clientUrl, peerUrl, urlOf } from "./layout.ts";
import type { StoredMember } from "./review.ts";

export function environmentOf(member: MemberLayout, tuning: Strings): WantedContent {
  const content = environmentFile({ ...identityOf(member), ...tuning, ...etcdctlEnvironment(member) });
  return { path: member.environmentFile, kind: "config", content, restarts: [member.unit] };
}

/** It names no other member, so a change of membership leaves it as it is. */
function identityOf(member: MemberLayout): Strings {
  const { address, clientPort, peerPort, inherited } = member;
  const listeners = [...new Set([address, "127.0.0.1"])];
  return {
    ETCD_NAME: member.name,
    ETCD_DATA_DIR: member.dataDir,
    // With this, a member whose data is gone fails to start instead of founding a cluster of its own.
    ETCD_INITIAL_CLUSTER_STATE: "existing",
    ETCD_LISTEN_CLIENT_URLS: listeners.map((listener) => urlOf(member, listener, clientPort)).join(","),
    ETCD_ADVERTISE_CLIENT_URLS: clientUrl(member),
    ETCD_LISTEN_PEER_URLS: urlOf(member, address, peerPort),
    ETCD_INITIAL_ADVERTISE_PEER_URLS: peerUrl(member),
    ...inherited?.origin?.urls,
    ...(!inherited && !member.plaintext && tlsOf(member)),
  };
}

function tlsOf({ authorityFile, server }: MemberLayout): Strings {
  return {
    ETCD_CLIENT_CERT_AUTH: "true",
    ETCD_TRUSTED_CA_FILE: authorityFile,
    ETCD_CERT_FILE: server.certificate,
    ETCD_KEY_FILE: server.key,
    ETCD_PEER_CLIENT_CERT_AUTH: "true",
    ETCD_PEER_TRUSTED_CA_FILE: authorityFile,
    ETCD_PEER_CERT_FILE: server.certificate,
    ETCD_PEER_KEY_FILE: server.key,
  };
}

export function etcdctlEnvironment(member: MemberLayout): Strings {
  const { address, clientPort, authorityFile, admin, plaintext, inherited } = member;
  return {
    ...(inherited?.wasLegacy && { ETCDCTL_API: "3" }),
    // An adopted member may not listen on loopback.
    ETCDCTL_ENDPOINTS: urlOf(member, inherited?.origin ? address : "127.0.0.1", clientPort),
    ...(!plaintext && { ETCDCTL_CACERT: authorityFile, ETCDCTL_CERT: admin.certificate, ETCDCTL_KEY: admin.key }),
  };
}

/** It starts the etcd in that folder, or a container through that runtime. */
export function unitFile(member: MemberLayout, from: { folder: string } | { runtime: EtcdRuntime }): WantedContent {
  const own = "runtime" in from ? containerSections(member, from.runtime) : { unit: {}, service: keptLines(member) };
  const content = serviceFile(
    {
      Description: member.cluster === "main" ? "etcd" : "etcd for Kubernetes events",
      RequiresMountsFor: JSON.stringify(member.dataDir.replaceAll("%", "%%")),
      StartLimitIntervalSec: "0",
      ...own.unit,
    },
    {
      Type: "notify",
      EnvironmentFile: [member.environmentFile, `-${bootstrapFile(member)}`],
      ...("folder" in from && { ExecStart: commandLine(`${from.folder}/etcd`) }),
      Restart: "always",
      RestartSec: "2",
      // It is ready only once it has a quorum, which after a power cut may take as long as the slowest host.
      TimeoutStartSec: "infinity",
      LimitNOFILE: "65536",
      ...own.service,
    },
  );
  return { path: unitPath(member.unit), kind: "public", content };
}

/** A restore, or a move of the data, leaves it to root. */
function keptLines({ inherited, dataDir }: MemberLayout): Readonly<Record<string, readonly string[]>> {
  const { service = {} } = inherited?.origin ?? {};
  const user = userOf({ inherited });
  if (!user) return service;
  const handing = [
    commandLine("/bin/mkdir", "-p", "-m", "700", dataDir),
    commandLine("/bin/chown", "-R", user, `${dataDir}/`),
  ];
  // systemd knows the `+` only from 231 on. The older way would run the unit's own commands as root too.
  if (!Object.keys(service).some((key) => key.startsWith("Exec")))
    return { ...service, PermissionsStartOnly: ["true"], ExecStartPre: handing };
  return { ...service, ExecStartPre: [...handing.map((line) => `+${line}`), ...(service.ExecStartPre ?? [])] };
}

/** Undefined for root. */
export function userOf({ inherited }: Pick<MemberLayout, "inherited">): string | undefined {
  const user = inherited?.origin?.service.User?.at(-1);
  return user && user !== "root" ? user : undefined;
}

/** Whether a member that is started from these files is where its peers and clients look for it. */
export function listensAlike(files: Strings, member: MemberLayout): boolean {
  if (member.inherited?.origin) return true;
  const urls = Object.entries(identityOf(member)).filter(([name]) => name.endsWith("_URLS"));
  const lines = environmentFile(Object.fromEntries(urls)).split("\n");
  return lines.every((line) => files[member.environmentFile]?.split("\n").includes(line));
}

export type ConfiguredUrls = Readonly<Record<"peerUrls" | "clientUrls" | "listenUrls", readonly string[]>>;

/** The URLs in the member's file on the host. Unless a restart is owed, it runs with those. */
export function configuredUrls({ host, layout }: Pick<StoredMember, "host" | "layout">): ConfiguredUrls {
  const pinned = layout.inherited?.origin?.urls;
  const text = pinned ? environmentFile(pinned) : (host.files.get(layout.environmentFile) ?? "");
  const urls = (variable: string): readonly string[] =>
    new RegExp(`^ETCD_${variable}_URLS="?([^"\\n]+)`, "m").exec(text)?.[1]?.split(",") ?? [];
  return {
    peerUrls: urls("INITIAL_ADVERTISE_PEER"),
    clientUrls: urls("ADVERTISE_CLIENT"),
    listenUrls: urls("LISTEN_CLIENT"),
  };
}

/** Whether its next restart may give it another address. With its file gone, there is no telling. */
export function mayChangeAddress(member: Pick<StoredMember, "host" | "layout">): boolean {
  const { host, layout } = member;
  if (layout.inherited?.origin) return false;
  const { clientUrls, listenUrls } = configuredUrls(member);
  const stays =
    clientUrls.includes(clientUrl(layout)) && listenUrls.includes(urlOf(layout, layout.address, layout.clientPort));
  return !stays || isOwed(host, layout.unit);
}

export function initialCluster(members: readonly MemberLayout[]): string {
  return members.map((member) => `${member.name}=${peerUrl(member)}`).join(",");
}

export function bootstrapFlags(members: readonly MemberLayout[], token: string): string {
  return environmentFile({
    ETCD_INITIAL_CLUSTER_STATE: "new",
    ETCD_INITIAL_CLUSTER: initialCluster(members),
    ETCD_INITIAL_CLUSTER_TOKEN: token,
  });
}

/**
 * For members that start together on copies of one checked snapshot. Each would ask every peer for its hash before it
 * answers any itself, and wait out a timeout of three elections for each.
 */
export function withoutStartCheck({ ETCD_FEATURE_GATES: gates }: Strings): string {
  const gate = "InitialCorruptCheck=";
  return environmentFile(
    gates?.includes(gate)
      ? { ETCD_FEATURE_GATES: gates.replace(`${gate}true`, `${gate}false`) }
      : { ETCD_EXPERIMENTAL_INITIAL_CORRUPT_CHECK: "false" },
  );
}

/** etcd matches the others by their URLs. Their IDs stand in for their names, which may be empty or equal to its own. */
export function joinFlags(member: MemberLayout, listed: readonly ListedMember[]): string {
  const own = peerUrl(member);
  const entries = listed.flatMap(({ id, peerUrls }) =>
    peerUrls.map((url) => `${peerUrls.includes(own) ? member.name : id}=${url}`),
  );
  return environmentFile({ ETCD_INITIAL_CLUSTER_STATE: "existing", ETCD_INITIAL_CLUSTER: entries.join(",") });
}
