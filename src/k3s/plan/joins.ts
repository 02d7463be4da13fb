import { idsOf, inSequence, placeAfter } from "../../engine/step.ts";
import { isRunning } from "../../host/state.ts";
import { nodePasswordPath } from "../layout.ts";
import { isStopped, type K3sNode } from "../node.ts";
import type { Server } from "../review.ts";
import { about, awaitingServer, awaitingUnit, launching, type Setup, settled } from "./setup.ts";
import { type AnyAction, ids, type K3sStep, type Planning, seatOf } from "./situation.ts";

export interface JoinPlan {
  /** What the joiners once were goes out first, since etcd takes no member while a voter is down. */
  readonly evictions: readonly K3sStep[];
  readonly joins: readonly K3sStep[];
}

/** With embedded etcd each server joins when the one before it is a voter. On an outside datastore all start at once. */
export function planJoins(planning: Planning, joiners: readonly Setup<Server>[]): JoinPlan {
  const evictions = inSequence(joiners.flatMap(({ node }) => planEviction(planning, node)));
  const inOrder = joiners.toSorted((a, b) => Number(isJoining(planning, b.node)) - Number(isJoining(planning, a.node)));
  const joins = inOrder.map((setup) => placeAfter(planJoin(planning, setup), idsOf(evictions)));
  return { evictions, joins: planning.health.roster ? inSequence(joins) : joins };
}

/** An earlier run has started it, and it is getting in by itself. */
function isJoining(planning: Planning, server: Server): boolean {
  const entry = seatOf(planning, server)?.entry;
  const isOwnEntry = entry !== undefined && (entry.name === "" || entry.name === server.member.layout.name);
  return isOwnEntry && !isStopped(server) && leftoversOn(planning, server).length === 0;
}

/** What k3s would start on, or stumble over, in place of joining. */
function leftoversOn({ seated }: Planning, { observed, paths, store }: Server): readonly string[] {
  const hadMember = store === "etcd" || observed.files.has(paths.tombstone);
  const [found, clusters] = [{ observed, paths }, seated[0]].map((one) =>
    one.observed.files.get(one.paths.api.authority),
  );
  return [
    ...(hadMember ? [`${paths.etcdDir}/member`, paths.memberName, paths.tombstone] : []),
    ...(observed.stats.has(paths.sqlite) ? ["", "-wal", "-shm"].map((suffix) => paths.sqlite + suffix) : []),
    ...(found !== undefined && found !== clusters ? [paths.tls, paths.credentials] : []),
  ];
}

function planEviction(planning: Planning, server: Server): readonly K3sStep[] {
  const { health, review } = planning;
  const { host, unit, paths } = server;
  if (isJoining(planning, server)) return [];
  const seat = seatOf(planning, server);
  const aside = leftoversOn(planning, server);
  const mayBeListed = review.holders.some(({ store }) => store === "etcd") && !health.roster?.listed;
  const expulsion: readonly AnyAction[] =
    health.roster && seat && (seat.entry || mayBeListed)
      ? [{ type: "expel-member", peers: health.roster.peers, peerUrls: seat.peer.peerUrls, isBroken: true }]
      : [];
  const hasNode = mayHaveNode(planning, server);
  if (expulsion.length === 0 && aside.length === 0 && !hasNode) return [];

  // It may have joined by itself since it was observed, and then it is a voter that must not be stopped.
  const proof = review.store === "etcd" ? paths.etcdLog : paths.issuedToken;
  const unless = aside.includes(`${paths.etcdDir}/member`) ? undefined : proof;
  const { reclaim, forget } = evictingNode(planning, server);
  return [
    {
      id: ids.evict(host),
      host,
      service: unit,
      summary: `remove the old ${expulsion.length > 0 ? "member, " : ""}Node and node password`,
      reason: whyEvicted(server, seat?.entry !== undefined || health.nodes?.has(server.name) === true),
      impact: "destructive",
      changes: aside.map((path) => ({ path, kind: "update", note: "moved aside, and kept" })),
      actions: [{ type: "clear-k3s", unit, unless, aside }, reclaim, ...expulsion, forget],
    },
  ];
}

function whyEvicted({ store, observed, paths }: Server, isKnown: boolean): string {
  if (store === "etcd" || observed.files.has(paths.tombstone)) return "it was removed from etcd";
  return isKnown ? "its data is gone" : "only if there are any";
}

function mayHaveNode({ health, review }: Planning, { name }: K3sNode): boolean {
  return health.nodes ? health.nodes.has(name) : !review.founder || review.witnesses.length > 0;
}

/** k3s lets a name in only with the password that it first came with. `reclaim` refuses if another machine has the name. */
function evictingNode({ api }: Planning, { name, address }: K3sNode): Record<"reclaim" | "forget", AnyAction> {
  return {
    reclaim: { type: "reclaim-node", api, node: name, address },
    forget: { type: "forget-node", api, node: name },
  };
}

/** For an agent that was wiped or replaced, and cannot prove that the Node of its name is its own. */
export function forgettingAgent(planning: Planning, agent: K3sNode): readonly AnyAction[] {
  const { observed, paths, unit } = agent;
  const isKnown = observed.stats.has(nodePasswordPath) && observed.files.has(paths.kubeletCertificate);
  if (isKnown || isRunning(observed, unit) || !mayHaveNode(planning, agent)) return [];
  const { reclaim, forget } = evictingNode(planning, agent);
  return [{ type: "clear-k3s", unit, aside: [] }, reclaim, forget];
}

function planJoin(planning: Planning, setup: Setup<Server>): K3sStep {
  const { node } = setup;
  const { roster } = planning.health;
  const seat = seatOf(planning, node);
  const common = about(planning, setup);
  // One that runs is asking etcd itself, and a question of ours could get in its way.
  const mustAsk = isStopped(node) || planEviction(planning, node).length > 0;
  const isNew = !seat?.entry && !node.member.wasSetUp;
  return {
    ...common,
    id: ids.join(node.host),
    summary: roster ? "join as a server, and wait until it votes" : "join as a server",
    reason: isNew ? "it is new" : isJoining(planning, node) ? "an earlier run began that" : "it is not in the cluster",
    needs: [...(common.needs ?? []), ids.evict(node.host)],
    actions: [
      ...(roster && seat && mustAsk
        ? [{ type: "await-admission", peers: roster.peers, member: seat.peer } as const]
        : []),
      ...launching(setup),
      awaitingUnit(node),
      ...awaitingServer(planning, node),
      settled(node),
    ],
  };
}
