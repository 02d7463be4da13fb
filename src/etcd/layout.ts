import type { ObservedHost } from "../engine/observed-host.ts";
import type { Layout, MemberLayout, PairPaths } from "../host/record.ts";
import type { Questions } from "../host/state.ts";
import { unitPath } from "../host/unit-file.ts";
import type { RotationPaths } from "../pki/rotation.ts";
import type { ClusterSpec, EtcdSpec, HostSpec } from "../spec/cluster.ts";
import type { EtcdInheritance, InheritedMember } from "../spec/inheritance/etcd.ts";

/** Kubespray's names, so that the runbooks which operators have still apply. */
export const unitNames = { main: "etcd", events: "etcd-events" } as const;

export const snapshotDir = "/var/backups/kubekeel";

export function pairPaths(certDir: string, name: string): PairPaths {
  return { certificate: `${certDir}/${name}.pem`, key: `${certDir}/${name}-key.pem` };
}

export function rotationPaths(certDir: string): RotationPaths {
  return { live: pairPaths(certDir, "ca").key, next: pairPaths(certDir, "ca-next").key, stage: stagePath(certDir) };
}

export function stagePath(certDir: string): string {
  return `${certDir}/ca.stage`;
}

/** Owed beside a member's restart when the CA that it runs with has expired: no peer can be healthy before it restarts. */
export function lapsedTrust(unit: string): string {
  return `${unit}-trust`;
}

export function memberLayouts(
  etcd: EtcdSpec,
  { name: host, etcdCertDir, inherited }: HostSpec,
): readonly MemberLayout[] {
  return etcd.clusters.flatMap(({ name: cluster, clientPort, peerPort, members }) =>
    members
      .filter((member) => member.host === host)
      .map(({ name, dataDir, address, accessAddress }) => ({
        cluster,
        name,
        unit: unitNames[cluster],
        environmentFile: `/etc/${unitNames[cluster]}.env`,
        dataDir,
        address,
        accessAddress,
        clientPort,
        peerPort,
        authorityFile: pairPaths(etcdCertDir, "ca").certificate,
        server: pairPaths(etcdCertDir, `member-${host}`),
        admin: pairPaths(etcdCertDir, `admin-${host}`),
        ...(inherited?.etcd?.plaintext && { plaintext: true as const }),
        ...placesOf(inherited?.etcd?.members[cluster]),
      })),
  );
}

function placesOf(inherited: InheritedMember | undefined): Partial<MemberLayout> {
  if (!inherited) return {};
  const { unit, environmentFile, tls } = inherited;
  const { peer: _, ...files } = tls ?? {};
  return { unit, environmentFile, ...files, inherited };
}

export function programDirOf({ binDir, etcdProgramDir }: Layout): string {
  return etcdProgramDir ?? binDir;
}

/** What the host's API server reaches etcd with. kubekeel's own are links to `node-HOST`, under a name that all share. */
export function etcdClientFiles({ spec, layout }: Pick<ObservedHost, "spec" | "layout">): {
  readonly authorityFile: string;
  readonly pair: PairPaths;
} {
  const authorityFile = pairPaths(layout.etcdCertDir, "ca").certificate;
  return (
    spec.inherited?.etcd?.client ?? { authorityFile, pair: pairPaths(layout.etcdCertDir, "apiserver-etcd-client") }
  );
}

export function hasEtcdAuthority({ etcd, hosts }: ClusterSpec): boolean {
  return etcd.clusters.length > 0 && !hosts.some(({ inherited }) => inherited?.etcd?.plaintext);
}

/** The files that an adopted cluster has in places of its own, each with the name that the commands know it by. */
export function inheritedTlsFiles(inherited: EtcdInheritance | undefined): ReadonlyMap<string, string> {
  const { authority, client, members = {} } = inherited ?? {};
  const named = (name: string, ...pairs: readonly (PairPaths | undefined)[]) =>
    pairs.flatMap((pair) => Object.values(pair ?? {}).map((path) => [path, name] as const));
  const ofMembers = Object.values<InheritedMember>(members).map(({ tls }) => tls);
  // Where one file serves several ends, the last name counts.
  return new Map([
    ...[...(authority?.certificates ?? []), ...(authority?.keys ?? [])].map((path) => [path, "etcd-ca"] as const),
    ...named("etcd-node", client?.pair),
    ...ofMembers.flatMap((tls) => named("etcd-admin", tls?.admin)),
    ...ofMembers.flatMap((tls) => named("etcd-member", tls?.server, tls?.peer)),
  ]);
}

/** The members that the host's record has and the inventory no longer gives it. They stay on record until retired. */
export function formerMembers({ facts, layout }: Pick<ObservedHost, "facts" | "layout">): readonly MemberLayout[] {
  const recorded = facts.record?.layout.members ?? [];
  return recorded.filter(({ cluster }) => !layout.members.some((member) => member.cluster === cluster));
}

export function urlOf({ plaintext }: MemberLayout, address: string, port: number): string {
  return `${plaintext ? "http" : "https"}://${address}:${port}`;
}

export function clientUrl(member: MemberLayout): string {
  const advertised = member.inherited?.origin?.urls.ETCD_ADVERTISE_CLIENT_URLS?.split(",");
  const usual = urlOf(member, member.accessAddress, member.clientPort);
  return advertised?.find((url) => url.includes(`//${member.accessAddress}:`)) ?? usual;
}

export function peerUrl(member: MemberLayout): string {
  const advertised = member.inherited?.origin?.urls.ETCD_INITIAL_ADVERTISE_PEER_URLS;
  return advertised ?? urlOf(member, member.accessAddress, member.peerPort);
}

/** In `/run`, so that even a run that is killed leaves no bootstrap flags past the next boot. */
export function bootstrapFile({ unit }: MemberLayout): string {
  return `/run/kubekeel/${unit}-bootstrap.env`;
}

/** The script that runs a member's container. */
export function launcherPath({ unit }: Pick<MemberLayout, "unit">): string {
  return `/etc/${unit}-container.sh`;
}

/** A member has data once it has a log: a start that fails early leaves the other folders behind. */
export function logDir({ dataDir }: MemberLayout): string {
  return `${dataDir}/member/wal`;
}

export function etcdQuestions(certDir: string, binDir: string, members: readonly MemberLayout[]): Questions {
  return {
    folders: [certDir],
    files: members.flatMap((member) => [
      member.environmentFile,
      unitPath(member.unit),
      launcherPath(member),
      bootstrapFile(member),
      ...[member.inherited?.pod?.path ?? member.inherited?.origin?.source?.path].filter((path) => path !== undefined),
    ]),
    stores: members.map(logDir),
    disks: members.flatMap(({ dataDir }) => [dataDir, binDir]),
    units: members.map(({ unit }) => unit),
  };
}
