import { orderSteps } from "../../engine/graph.ts";
import { type Step, stepId } from "../../engine/step.ts";
import { listHosts, type Problem, refuseIfAny } from "../../errors.ts";
import { type HostRecord, type K3sLayout, type MemberLayout, marks, type NodeLayout } from "../../host/record.ts";
import type { Role } from "../../spec/cluster.ts";
import type { ClusterSource } from "../../spec/read.ts";
import type { Survey } from "../fleet.ts";
import { checkOneCluster, recordsOf } from "../identity.ts";

export type ResetAction =
  | { readonly type: "remove-node"; readonly node: NodeLayout }
  | { readonly type: "remove-member"; readonly member: MemberLayout }
  | { readonly type: "remove-k3s"; readonly k3s: K3sLayout }
  | { readonly type: "remove-files" };

/** From the records alone, so that it works whatever has become of the inventory's settings. Pure. */
export function planReset(
  survey: Survey,
  hosts: ClusterSource["hosts"],
  chosen: ReadonlySet<string>,
): readonly Step<ResetAction>[] {
  const all = recordsOf(survey.facts);
  const records = new Map([...all].filter(([host]) => chosen.has(host)));
  const failures = survey.failures.filter(({ host }) => host === undefined || chosen.has(host));
  refuseIfAny([
    ...failures,
    ...checkAdopting(survey),
    ...checkOneCluster(records),
    ...checkRecords(survey, chosen),
    ...checkWhatIsSpared(records, survey, hosts, chosen),
  ]);

  // The API servers stop before their etcd does.
  const controlPlane = [...records]
    .filter(([, { layout }]) => layout.node?.controlPlane || layout.k3s?.role === "server")
    .map(([host]) => stepId("remove-node", host));
  return orderSteps([...records].flatMap(([host, record]) => planHost(host, record, controlPlane)));
}

function planHost(
  host: string,
  { cluster, layout }: HostRecord,
  controlPlane: readonly string[],
): readonly Step<ResetAction>[] {
  const common = { host, reason: `it belongs to ${cluster.name} (${cluster.id})`, impact: "destructive" } as const;
  const { node, k3s, members } = layout;
  const services: Step<ResetAction>[] = members.map((member) => ({
    ...common,
    id: stepId(`remove-${member.unit}`, host),
    service: member.unit,
    summary: `stop ${member.unit} and delete its data`,
    changes: [{ path: `${member.dataDir}/member`, kind: "delete" }],
    after: controlPlane,
    actions: [{ type: "remove-member", member }],
  }));
  if (node) {
    services.unshift({
      ...common,
      id: stepId("remove-node", host),
      service: "kubelet",
      summary: "stop all pods, unmount their volumes, and delete the kubelet's and containerd's state",
      actions: [{ type: "remove-node", node }],
    });
  }
  if (k3s) {
    services.unshift({
      ...common,
      id: stepId("remove-node", host),
      service: k3s.unit,
      summary: `stop ${k3s.unit} and all pods, unmount their volumes, and delete its state`,
      actions: [{ type: "remove-k3s", k3s }],
    });
  }
  const files: Step<ResetAction> = {
    ...common,
    id: stepId("remove-files", host),
    service: "record",
    summary: "delete the files that kubekeel wrote, and put back those that they replaced",
    needs: services.map(({ id }) => id),
    actions: [{ type: "remove-files" }],
  };
  return [...services, files];
}

/** Until then the cluster is another tool's, and only some hosts may have a record. */
function checkAdopting({ facts }: Survey): readonly Problem[] {
  if (![...facts.values()].some((host) => host.marks.has(marks.adopting))) return [];
  return [{ code: "foreign-cluster", cause: "an `adopt` is unfinished", fix: "run `kubekeel adopt` again" }];
}

/** Its services may still run, and where their data is can no longer be told. */
function checkRecords({ facts }: Survey, chosen: ReadonlySet<string>): readonly Problem[] {
  return [...facts]
    .filter(([host, { record, ownFiles }]) => chosen.has(host) && !record && ownFiles.size > 0)
    .map(([host]) => ({
      code: "record-unreadable",
      host,
      cause: "it has files of kubekeel's, and no record of what they are",
      fix: "run `kubekeel apply`, which writes the record again",
    }));
}

/** A reset of part of a cluster must leave the rest whole. */
function checkWhatIsSpared(
  records: ReadonlyMap<string, HostRecord>,
  { facts }: Survey,
  hosts: ClusterSource["hosts"],
  chosen: ReadonlySet<string>,
): readonly Problem[] {
  const [first] = records.values();
  const spared = hosts.filter(({ name }) => !chosen.has(name)).map((host) => ({ ...host, seen: facts.get(host.name) }));
  // k3s's servers are the members of their own datastore.
  const isEmbedded = first?.layout.k3s?.datastore === "embedded";
  const has = (roles: readonly Role[], role: Role): boolean =>
    roles.includes(isEmbedded && role === "etcd" ? "control-plane" : role);
  const holds = (record: HostRecord | undefined, role: Role): boolean =>
    record !== undefined && record.cluster.id === first?.cluster.id && has(record.roles, role);
  const takes = (role: Role): boolean => [...records.values()].some((record) => holds(record, role));
  // A host that does not answer may well be a member, but is no safe place for the only keys.
  const members = spared.filter(({ seen, roles }) => (seen ? holds(seen.record, "etcd") : has(roles, "etcd")));
  if (members.length === 0) return [];

  const names = listHosts(members.map(({ name }) => name));
  if (takes("etcd")) {
    const cause = `--limit takes in some etcd members and leaves out ${names}, which could lose their quorum`;
    return [{ code: "limit-too-narrow", cause, fix: "reset all members, or only hosts that are none" }];
  }
  if (takes("control-plane") && !spared.some(({ seen }) => holds(seen?.record, "control-plane"))) {
    const cause = `--limit takes in every host that has the cluster's keys, and leaves its data on ${names}`;
    return [{ code: "limit-too-narrow", cause, fix: "spare one control-plane host, or reset the whole cluster" }];
  }
  return [];
}
