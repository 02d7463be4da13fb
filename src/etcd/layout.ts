import type { ObservedHost } from "../engine/observed-host.ts";
import type { MemberLayout, PairPaths } from "../host/record.ts";
import type { Questions } from "../host/state.ts";
import { unitPath } from "../host/unit-file.ts";
import type { RotationPaths } from "../pki/rotation.ts";
import type { EtcdSpec, HostSpec } from "../spec/cluster.ts";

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

export function memberLayouts(etcd: EtcdSpec, { name: host, etcdCertDir }: HostSpec): readonly MemberLayout[] {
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
      })),
  );
}

/** The members that the host's record has and the inventory no longer gives it. They stay on record until retired. */
export function formerMembers({ facts, layout }: Pick<ObservedHost, "facts" | "layout">): readonly MemberLayout[] {
  const recorded = facts.record?.layout.members ?? [];
  return recorded.filter(({ cluster }) => !layout.members.some((member) => member.cluster === cluster));
}

export function clientUrl({ accessAddress, clientPort }: MemberLayout): string {
  return `https://${accessAddress}:${clientPort}`;
}

export function peerUrl({ accessAddress, peerPort }: MemberLayout): string {
  return `https://${accessAddress}:${peerPort}`;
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
    ]),
    stores: members.map(logDir),
    disks: members.flatMap(({ dataDir }) => [dataDir, binDir]),
    units: members.map(({ unit }) => unit),
  };
}
