import { etcdHazard, isLegacyEtcd } from "../../artifacts/versions.ts";
import { listHosts, type Problem } from "../../errors.ts";
import { isTrue } from "../../etcd/inherit/variables.ts";
import type { EtcdStatus } from "../../operations/status-report.ts";
import type { RecordedHost } from "../recorded.ts";

const authorities = [
  { label: "etcd's CA", group: "etcd", certificate: "ca.pem", key: "ca-key.pem" },
  { label: "Kubernetes's CA", group: "kubernetes", certificate: "ca.crt", key: "ca.key" },
  { label: "the front proxy's CA", group: "kubernetes", certificate: "front-proxy-ca.crt", key: "front-proxy-ca.key" },
] as const;

const v2Data: Problem = {
  code: "backup-missing",
  cause: "etcd serves its v2 API, and keys that were written through that are in no snapshot, so a restore drops them",
  fix: "if anything still uses it, such as an old Flannel or Calico, save those keys with `ETCDCTL_API=2 etcdctl backup`",
};

function holdersOf(hosts: readonly RecordedHost[], group: string, file: string): readonly string[] {
  return hosts
    .filter(({ found }) => found?.secrets.some((copy) => copy.group === group && copy.files.has(file)))
    .map(({ name }) => name);
}

/** What a backup of the cluster would lack. `versions` are those of etcd that run. Pure. */
export function warnOfGaps(hosts: readonly RecordedHost[], versions: readonly string[] = []): readonly Problem[] {
  return [
    ...warnOfLostKeys(hosts),
    ...warnOfOutsideKeys(hosts),
    ...warnOfOtherEtcd(hosts),
    ...warnOfV2Data(hosts, versions),
  ];
}

function warnOfV2Data(hosts: readonly RecordedHost[], versions: readonly string[]): readonly Problem[] {
  const servesV2 = ({ found, record }: RecordedHost): boolean =>
    found
      ? found.members.some(({ settings }) => isTrue(settings["enable-v2"]))
      : record.layout.members.some(({ inherited }) => isTrue(inherited?.environment.ETCD_ENABLE_V2));
  // Before 3.4 it is on unless it is turned off.
  return hosts.some(servesV2) || versions.some(isLegacyEtcd) ? [v2Data] : [];
}

function warnOfOutsideKeys(hosts: readonly RecordedHost[]): readonly Problem[] {
  if (!hosts.some(({ found }) => found?.layout.node?.encryption.startsWith("kms "))) return [];
  const cause = "Secrets are encrypted through a KMS, whose key is in no backup, and which `restore` cannot set up";
  return [
    { code: "secret-lost", cause, fix: "keep that key safe, and restore the backup's etcd.db with etcd's own tools" },
  ];
}

/** It cannot refuse: the API servers may reach the same members through a balancer, or by other names. */
function warnOfOtherEtcd(hosts: readonly RecordedHost[]): readonly Problem[] {
  const urls = [...new Set(hosts.flatMap(({ found }) => found?.etcdServers ?? []))];
  const places = hosts.flatMap(({ name, record, found }) =>
    record.layout.members
      .filter(({ cluster }) => cluster === "main")
      .flatMap(({ address, accessAddress, clientPort }) => {
        const loopback = found?.layout.node?.controlPlane ? ["127.0.0.1", "localhost"] : [];
        return [name, address, accessAddress, ...loopback].map((one) => `//${one}:${clientPort}`);
      }),
  );
  if (urls.length === 0 || urls.some((url) => places.some((place) => url.replace(/\/$/, "").endsWith(place))))
    return [];
  const cause = `the API servers keep their data at ${listHosts(urls)}, and no member that was found is known to be there`;
  return [
    { code: "inventory-differs", cause, fix: "check the etcd group: a backup holds the data of the members in it" },
  ];
}

function warnOfLostKeys(hosts: readonly RecordedHost[]): readonly Problem[] {
  return authorities
    .filter(
      ({ group, certificate, key }) =>
        holdersOf(hosts, group, certificate).length > 0 && holdersOf(hosts, group, key).length === 0,
    )
    .map(({ label }) => ({
      code: "secret-lost",
      cause: `the key of ${label} is beside it on no host that answers, so no backup has it, and a restore makes a new CA`,
      fix: "if you keep it elsewhere, keep it safe: no certificate can be renewed without it",
    }));
}

/** What is wrong with a cluster that is healthy today. Pure. */
export function warnOfRisks(hosts: readonly RecordedHost[], etcd: readonly EtcdStatus[]): readonly Problem[] {
  const versions = new Set(etcd.flatMap(({ members }) => members.flatMap(({ version }) => version ?? [])));
  const hazards = [...versions].flatMap((version): readonly Problem[] => {
    const hazard = etcdHazard(version);
    const cause = `etcd ${version} is known to corrupt data: ${hazard}`;
    return hazard ? [{ code: "version-unsafe", cause, fix: "upgrade it to the last patch release of its minor" }] : [];
  });
  const lone = authorities.flatMap(({ label, group, certificate, key }): readonly Problem[] => {
    const holders = holdersOf(hosts, group, key);
    if (holders.length !== 1 || holdersOf(hosts, group, certificate).length < 2) return [];
    const cause = `the key of ${label} is on ${holders[0]} alone, and would be lost with it`;
    return [{ code: "topology-fragile", cause, fix: "`kubekeel backup create` saves it" }];
  });
  return [...hazards, ...warnOfGaps(hosts, [...versions]), ...lone, ...warnOfOpenMembers(hosts)];
}

function warnOfOpenMembers(hosts: readonly RecordedHost[]): readonly Problem[] {
  // A CA for clients makes etcd ask for their certificates, whatever `client-cert-auth` says.
  const open = hosts.filter(({ found }) =>
    found?.members.some(({ layout, settings }) => layout?.plaintext || !settings["trusted-ca-file"]),
  );
  if (open.length === 0) return [];
  return [
    {
      code: "etcd-unprotected",
      cause: `etcd on ${listHosts(open.map(({ name }) => name))} asks its clients for no certificate`,
      fix: "unless its own authentication is on, let only its clients reach its port",
    },
  ];
}
