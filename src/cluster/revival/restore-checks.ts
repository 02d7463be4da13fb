import { minorOf } from "../../artifacts/upgrade-paths.ts";
import type { ObservedHost } from "../../engine/observed-host.ts";
import type { Problem } from "../../errors.ts";
import { stagingMb } from "../../etcd/rebuild-actions.ts";
import { foreignData } from "../../etcd/safety.ts";
import { hasStore, stagedStore } from "../../etcd/store.ts";
import { presentVersion } from "../../host/programs.ts";
import type { Layout } from "../../host/record.ts";
import { unitPath } from "../../host/unit-file.ts";
import { k3sNodesOf } from "../../k3s/node.ts";
import { checkOwnership as checkK3sOwnership } from "../../k3s/safety.ts";
import { nodesOf } from "../../kubernetes/node.ts";
import { bringsNetwork } from "../../kubernetes/objects.ts";
import { checkOwnership } from "../../kubernetes/review.ts";
import type { Restoring } from "./restore.ts";

/** Why this backup does not go onto these hosts. The first kind found hides the later ones. */
export function checkRestore(restoring: Restoring): readonly Problem[] {
  const checks = [checkStoreKind, checkOwners, checkVersions, checkNetwork];
  return checks.map((check) => check(restoring)).find((problems) => problems.length > 0) ?? [];
}

function checkStoreKind({ spec: { k3s, etcd }, backup: { name: file, store } }: Restoring): readonly Problem[] {
  if (k3s?.datastore.kind === "outside") {
    const cause = "k3s's datastore is outside the inventory";
    return [{ code: "usage", cause, fix: "restore it with its own tools, then run `kubekeel restart`" }];
  }
  if (store.kind === "etcd" || etcd.clusters.length === 0) return [];
  const cause = "it holds an SQLite database, and the inventory's datastore is an etcd of its own";
  return [{ code: "backup-foreign", at: { file }, cause, fix: "use that cluster's inventory, or another backup" }];
}

function checkOwners({ spec, hosts }: Restoring): readonly Problem[] {
  const isForeign = (host: ObservedHost, member: Layout["members"][number]): boolean =>
    hasStore(host, member) && !host.facts.ownFiles.has(unitPath(member.unit));
  return [
    ...hosts.flatMap((host) =>
      host.layout.members.filter((member) => isForeign(host, member)).map((layout) => foreignData({ host, layout })),
    ),
    ...(spec.kubernetes ? nodesOf(spec.kubernetes, hosts).flatMap(checkOwnership) : []),
    ...(spec.k3s ? k3sNodesOf(spec.k3s, hosts).flatMap(checkK3sOwnership) : []),
  ];
}

/** Each release reads the data of the minor release before it, and none that of a later one. */
function checkVersions({ spec, hosts, backup: { name: file, manifest } }: Restoring): readonly Problem[] {
  const { etcd, kubernetes, k3s } = manifest?.versions ?? {};
  const parts = [
    { label: "etcd", program: "etcd", saved: etcd, wanted: spec.etcd.clusters[0] && spec.versions.etcd },
    { label: "Kubernetes", program: "kubelet", saved: kubernetes, wanted: spec.kubernetes && spec.versions.kubernetes },
    { label: "k3s", program: "k3s", saved: k3s, wanted: spec.k3s?.version },
  ];
  return parts.flatMap(({ label, program, saved, wanted }): readonly Problem[] => {
    if (!wanted) return [];
    const gap = minorOf(wanted) - minorOf(saved ?? wanted);
    if (gap < 0 || gap > 1) {
      const cause = `it is of ${label} ${saved}, whose data the inventory's ${wanted} cannot take over`;
      return [
        {
          code: "upgrade-refused",
          at: { file },
          cause,
          fix: `have the inventory say ${saved}, and upgrade afterwards`,
        },
      ];
    }
    return hosts.flatMap((host): readonly Problem[] => {
      const present = presentVersion(host, program) ?? wanted;
      if (minorOf(present) <= minorOf(wanted) && minorOf(present) >= minorOf(saved ?? present)) return [];
      const cause = `it has ${label} ${present}, and the restored cluster is to run ${wanted}`;
      return [{ code: "upgrade-refused", host: host.name, cause, fix: "`kubekeel reset` the hosts, then restore" }];
    });
  });
}

/** The objects hold addresses from these, and the API servers could not read them under another encryption. */
const fixedByData = {
  serviceSubnet: "the service subnet",
  podSubnet: "the pod subnet",
  nodePrefixLength: "the size of a node's subnet",
  dnsDomain: "the DNS domain",
  networkPlugin: "the network plugin",
  networkMode: "the pod network",
  flannel: "flannel's backend",
  encryption: "encryption at rest",
  encryptsSecrets: "secrets-encryption",
} as const;

function checkNetwork({ hosts, backup: { name: file, record } }: Restoring): readonly Problem[] {
  const partOf = (layout: Layout | undefined): Partial<Record<keyof typeof fixedByData, unknown>> | undefined =>
    layout?.node ?? layout?.k3s;
  const saved = partOf(record?.layout);
  const wanted = partOf(hosts.find(({ spec }) => spec.roles.includes("control-plane"))?.layout);
  if (!saved || !wanted) return [];
  // The processes of another tool's cluster do not tell all, and its network may be left as it is.
  const isOpen = (field: keyof typeof fixedByData): boolean =>
    saved[field] === "" ||
    saved[field] === 0 ||
    (field === "networkPlugin" && saved.networkMode === "" && !bringsNetwork(String(wanted[field])));
  return (Object.keys(fixedByData) as (keyof typeof fixedByData)[])
    .filter((field) => !isOpen(field) && saved[field] !== wanted[field])
    .map((field) => ({
      code: "change-unsupported",
      at: { file },
      cause: `${fixedByData[field]} was ${saved[field]} in this backup, and is ${wanted[field]} in the inventory`,
      fix: `have the inventory say ${saved[field]}`,
    }));
}

/** `path` is one whose disk the host was asked about. What an earlier run has staged is cleared first, so then the host judges. */
export function checkRoom(host: ObservedHost, path: string, { backup }: Restoring): readonly Problem[] {
  const disk = host.disks.get(path);
  const neededMb = stagingMb(backup.store);
  if (!disk || disk.freeMb >= neededMb || host.filledStores.has(stagedStore(path))) return [];
  const cause = `${disk.mountPoint} has ${disk.freeMb} MB free, and unpacking the backup needs ${neededMb}`;
  return [{ code: "disk-full", host: host.name, cause, fix: "free some space there" }];
}
