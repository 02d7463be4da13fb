import { orderSteps } from "../../engine/graph.ts";
import { type Step, stepId } from "../../engine/step.ts";
import { listHosts, type Problem, refuseIfAny } from "../../errors.ts";
import type { HostRecord, MemberLayout, NodeLayout } from "../../host/record.ts";
import type { ClusterSource } from "../../spec/read.ts";
import type { Survey } from "../fleet.ts";
import { checkOneCluster, recordsOf } from "../identity.ts";

export type ResetAction =
  | { readonly type: "remove-node"; readonly node: NodeLayout }
  | { readonly type: "remove-member"; readonly member: MemberLayout }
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
  refuseIfAny([...failures, ...checkOneCluster(records), ...checkWholeEtcd(records, survey, hosts, chosen)]);

  // The API servers stop before their etcd does.
  const controlPlane = [...records]
    .filter(([, { layout }]) => layout.node?.controlPlane)
    .map(([host]) => stepId("remove-node", host));
  return orderSteps([...records].flatMap(([host, record]) => planHost(host, record, controlPlane)));
}

function planHost(
  host: string,
  { cluster, layout }: HostRecord,
  controlPlane: readonly string[],
): readonly Step<ResetAction>[] {
  const common = { host, reason: `it belongs to ${cluster.name} (${cluster.id})`, impact: "destructive" } as const;
  const { node, members } = layout;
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

/** Resetting some members would spend the quorum of the rest. */
function checkWholeEtcd(
  records: ReadonlyMap<string, HostRecord>,
  { facts }: Survey,
  hosts: ClusterSource["hosts"],
  chosen: ReadonlySet<string>,
): readonly Problem[] {
  const member = [...records.values()].find(({ layout }) => layout.members.length > 0);
  const spared = hosts.filter(({ name, roles }) => {
    const seen = facts.get(name);
    const isMember = seen
      ? seen.record?.cluster.id === member?.cluster.id && seen.record?.layout.members.length
      : roles.includes("etcd");
    return isMember && !chosen.has(name);
  });
  if (!member || spared.length === 0) return [];
  return [
    {
      code: "limit-too-narrow",
      cause: `--limit takes in some etcd members and leaves out ${listHosts(spared.map(({ name }) => name))}, which could lose their quorum`,
      fix: "reset all members, or only hosts that are none",
    },
  ];
}
