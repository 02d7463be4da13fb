import { listHosts, type Problem } from "../errors.ts";
import type { EtcdCluster, StoredMember } from "./review.ts";

/** A member's data is used only if it is this cluster's, and a cluster that has run is never built on empty disks. */
export function checkData({ unit, witnesses, members, formers }: EtcdCluster<StoredMember>): readonly Problem[] {
  const foreign = members.filter(({ hasData, wasSetUp }) => hasData && !wasSetUp);
  if (foreign.length > 0) return foreign.map(foreignData);
  if (witnesses.length === 0 || [...members, ...formers].some(({ hasData }) => hasData)) return [];
  return [
    {
      code: "etcd-data-lost",
      cause: `no member of ${unit} has any data, but ${listHosts(witnesses)} remember that the cluster has run`,
      fix: "list a host that holds it, mount the members' disks again or use `kubekeel restore`; to start over with an empty cluster, run `kubekeel reset`",
    },
  ];
}

export function foreignData({ host, layout }: Pick<StoredMember, "host" | "layout">): Problem {
  return {
    code: "foreign-cluster",
    host: host.name,
    cause: `${layout.dataDir} holds the data of an etcd that kubekeel did not build`,
    fix: "check that the inventory names the right hosts; if that data is dead, move it away",
  };
}
