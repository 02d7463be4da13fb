import type { Endpoint } from "../engine/channels.ts";
import { orderSteps } from "../engine/graph.ts";
import { inSequence, type Step, stepId } from "../engine/step.ts";
import { type Problem, refuseIfAny } from "../errors.ts";
import type { EtcdAction } from "../etcd/actions.ts";
import type { StatusResponse } from "../etcd/client.ts";
import { isLeader } from "../etcd/health.ts";
import { peerUrl, programDirOf, snapshotDir, unitNames } from "../etcd/layout.ts";
import type { Peer } from "../etcd/peers.ts";
import { clearAlarmStep } from "../etcd/plan-space.ts";
import { describeSize, hasRoom, isOutOfSpace } from "../etcd/space.ts";
import { asStored } from "../etcd/store.ts";
import type { K3sAction } from "../k3s/actions/handlers.ts";
import type { RecordedEtcd, RecordedMember } from "./recorded-etcd.ts";

type DefragStep = Step<EtcdAction | K3sAction>;

interface Voter extends RecordedMember {
  readonly endpoint: Endpoint;
  readonly status: StatusResponse;
}

/** Out of space, a database whose keys and their history take more of the quota than this is compacted first. */
const compactionShare = 0.8;

/** One cluster after the other. Pure. */
export function planDefrag(
  clusters: readonly RecordedEtcd[],
  chosen: ReadonlySet<string>,
): { readonly steps: readonly DefragStep[]; readonly notes: readonly string[] } {
  const concerned = clusters.filter(({ members }) => members.some(({ host }) => chosen.has(host.name)));
  refuseIfAny(concerned.flatMap(checkWhole));
  const plans = concerned.map((cluster) => planCluster(cluster, chosen));
  return {
    steps: orderSteps(inSequence(plans.flatMap(({ steps }) => steps))),
    notes: plans.length > 0 ? plans.flatMap(({ notes }) => notes) : ["There is no member of etcd to defragment."],
  };
}

/** A member serves nobody while it is defragmented, and one that is being sent a snapshot meanwhile can be corrupted. */
function checkWhole({ name, members }: RecordedEtcd): readonly Problem[] {
  const known = new Set(members.map(({ layout }) => peerUrl(layout)));
  const listed = members.flatMap(({ health }) => health.members ?? []).map(({ peerUrls }) => peerUrls);
  const strangers = new Set(listed.filter((urls) => !urls.some((url) => known.has(url))).flat());
  const fix = "mend that first: see `kubekeel status` and `kubekeel plan`";
  const ailing = members.filter(({ health }) => health.fault);
  return [
    ...ailing.map(({ host, health }) => ({ host: host.name, cause: `this member is unhealthy (${health.fault})` })),
    ...[...strangers].map((url) => ({ cause: `the member at ${url} is on no host of the inventory` })),
  ].map((one) => ({
    ...one,
    code: "etcd-degraded",
    cause: `${one.cause}, so ${unitNames[name]} is not defragmented`,
    fix,
  }));
}

function planCluster({ name, members }: RecordedEtcd, chosen: ReadonlySet<string>): ReturnType<typeof planDefrag> {
  const unit = unitNames[name];
  const voters = members
    .flatMap(({ endpoint, ...member }) => {
      const { status } = member.health;
      return endpoint && status ? [{ ...member, endpoint, status }] : [];
    })
    .sort((a, b) => Number(isLeader(a.health)) - Number(isLeader(b.health)));
  const turns = voters.filter(({ host }) => chosen.has(host.name));
  const [first] = turns;
  if (!first) return { steps: [], notes: [] };
  refuseIfAny(turns.flatMap((voter) => checkDisk(voter, voter === first)));

  const isFull = voters.some(({ status }) => isOutOfSpace(status));
  const compacts = isFull && turns.some((one) => !hasRoom(one.status.dbSizeInUse, one.quotaBytes, compactionShare));
  const staysFull = isFull && voters.some((one) => !turns.includes(one) && !hasRoom(one.status.dbSize, one.quotaBytes));
  return {
    steps: [
      planSnapshot(unit, first),
      ...(compacts ? [planCompaction(unit, first, voters)] : []),
      ...turns.map((voter) => planMember(unit, voter, voters)),
      ...(isFull && !staysFull ? [clearAlarmStep(unit, first.host.name, voters)] : []),
    ],
    notes: staysFull ? [`The NOSPACE alarm of ${unit} stays: a member outside --limit is full too.`] : [],
  };
}

/** etcd writes the new file beside the old one, and some releases crash if they cannot finish it. */
function checkDisk({ host, layout, status }: Voter, keepsSnapshot: boolean): readonly Problem[] {
  const disk = host.disks.get(layout.dataDir);
  const neededMb = Math.ceil(
    ((Number(status.dbSizeInUse) || Number(status.dbSize)) + (keepsSnapshot ? Number(status.dbSize) : 0)) / 2 ** 20,
  );
  if (!disk || disk.freeMb > neededMb) return [];
  const cause = `${disk.mountPoint} has ${disk.freeMb} MB free, and defragmenting needs ${neededMb}`;
  return [{ code: "disk-full", host: host.name, cause, fix: "free some space there" }];
}

function planSnapshot(unit: string, { host, layout, k3s, endpoint }: Voter): DefragStep {
  const clusterId = host.record.cluster.id;
  const request = { member: asStored(host, layout), binDir: programDirOf(host.record.layout), clusterId };
  return {
    id: stepId(`snapshot-${unit}`, host.name),
    host: host.name,
    service: unit,
    summary: `save a verified snapshot of ${unit} in ${snapshotDir}`,
    reason: "its database is about to be rewritten",
    impact: "none",
    clusterWide: true,
    actions: [k3s ? { type: "save-k3s", clusterId, k3s, member: endpoint } : { type: "snapshot", request }],
  };
}

function planCompaction(unit: string, { host }: Voter, voters: readonly Voter[]): DefragStep {
  return {
    id: `compact-${unit}`,
    host: host.name,
    service: unit,
    summary: `compact ${unit}, which drops the earlier revisions of every key`,
    reason: "defragmenting alone would leave too little room",
    impact: "destructive",
    clusterWide: true,
    actions: [{ type: "compact", members: voters.map(({ endpoint }) => endpoint) }],
  };
}

function planMember(unit: string, voter: Voter, voters: readonly Voter[]): DefragStep {
  const { host, layout, endpoint, status } = voter;
  const asPeer = (one: Voter): Peer => ({ ...one.endpoint, peerUrls: [peerUrl(one.layout)] });
  const peers = { peers: { unit, all: voters.map(asPeer) }, member: asPeer(voter) };
  const caughtUp = { type: "await-member", unit: layout.unit, member: endpoint } as const;
  return {
    id: stepId(`defragment-${unit}`, host.name),
    host: host.name,
    service: unit,
    summary: `pause and defragment ${unit}`,
    reason: `${describeSize(status.dbSizeInUse)} of its ${describeSize(status.dbSize)} are in use`,
    impact: "none",
    outage: voters.length === 1,
    actions: [
      caughtUp,
      { type: "check-quorum", ...peers },
      { type: "hand-over", ...peers },
      { type: "defragment", member: endpoint },
      caughtUp,
    ],
  };
}
