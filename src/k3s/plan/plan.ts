import { formedStepId, planFormed } from "../../engine/formed.ts";
import { isOwed } from "../../engine/observed-host.ts";
import { idsOf, needing, placeAfter } from "../../engine/step.ts";
import { inTurns } from "../../engine/turns.ts";
import { type Problem, refuseIfAny } from "../../errors.ts";
import { pairPaths } from "../../etcd/layout.ts";
import { warnOfStrays } from "../../etcd/membership/checks.ts";
import { whyNotReady } from "../../kubernetes/objects.ts";
import { planOwedUncordon, whileDrained } from "../../kubernetes/plan/drain.ts";
import { warnOfStrayNodes } from "../../kubernetes/plan/strays.ts";
import type { Strings } from "../../spec/cluster.ts";
import { k3sPart } from "../layout.ts";
import type { Server } from "../review.ts";
import { planAgent } from "./agents.ts";
import { planJoins } from "./joins.ts";
import { planExpulsions, planLeavers, straysOf } from "./leaving.ts";
import { planNodeObject, planReady } from "./nodes.ts";
import { checkSituation } from "./refusals.ts";
import { planSeated } from "./servers.ts";
import { type Setup, setUp } from "./setup.ts";
import { faultOf, ids, isMigrating, type K3sSituation, type K3sStep, type Planning, seatOf } from "./situation.ts";

/** A server is let in only if it agrees on these with the one that it joins through. */
const mustAgree =
  /^(disable|flannel-|cluster-dns|egress-selector-mode|embedded-registry|secrets-encryption|supervisor-metrics)/;

/**
 * The servers that the cluster has come up first. Then the dead go out, the new servers come in, and the restarts take
 * their turns, servers before agents. Agents that are down need only a server that is up. What leaves goes last.
 */
export function planK3s(situation: K3sSituation): readonly K3sStep[] {
  refuseIfAny(checkSituation(situation));
  const planning = makeChoices(situation);
  const { review, seated, joiners, chosen, api, health } = planning;
  const setups = {
    seated: seated.map((server) => setUp(planning, server)),
    joiners: joiners.map((server) => setUp(planning, server)),
    agents: review.agents.map((agent) => setUp(planning, agent)),
  };

  const joinsLast = setups.seated.some((setup) => mustRestartFirst(planning, setup));
  const ofSeated = planSeated(planning, setups.seated, joinsLast ? [] : joiners.filter(({ host }) => chosen.has(host)));
  const waits = seated.map(({ host }) => ids.wait(host));
  const formed = review.witnesses.length > 0 ? [] : [planFormed(k3sPart, seated[0].host, [...chosen], waits)];
  const whenUp = (step: K3sStep): K3sStep => needing(placeAfter(step, waits), [formedStepId(k3sPart)]);

  const { evictions, joins } = planJoins(planning, setups.joiners);
  const expulsions = planExpulsions(planning);
  const removals = [...expulsions, ...evictions.map((step) => placeAfter(step, idsOf(expulsions)))].map(whenUp);
  const restarts = ofSeated.restarts.map(({ step }) => step.id);
  const arrivals = joins
    .map((step) => placeAfter(whenUp(step), idsOf(removals)))
    .map((step) => (joinsLast ? needing(step, restarts) : step));

  // No kubelet may be newer than an API server.
  const upgrades = ofSeated.restarts.filter(({ setup }) => setup.upgrades.length > 0).map(({ step }) => step.id);
  const ofAgents = setups.agents.flatMap((setup) => planAgent(planning, setup).map((step) => ({ setup, step })));
  const isRestart = ({ step }: Turn): boolean => step.impact === "restart";
  const agentStarts = ofAgents
    .filter((turn) => !isRestart(turn))
    .map(({ step }) => needing(placeAfter(whenUp(step), restarts), upgrades));
  const agentRestarts = ofAgents.filter(isRestart).map(({ setup, step }) => ({ setup, step: needing(step, upgrades) }));
  const turns = inTurns(
    {
      controlPlane: ofSeated.restarts.map((turn) => chainOf(planning, turn)),
      workers: agentRestarts.map((turn) => chainOf(planning, turn)),
    },
    planning.rollout.batch,
  ).map((step) => placeAfter(whenUp(step), idsOf([...removals, ...(joinsLast ? [] : arrivals)])));

  const all = Object.values(setups).flat();
  const work = [
    ...all.flatMap(({ steps }) => steps),
    ...ofSeated.steps,
    ...formed,
    ...removals,
    ...arrivals,
    ...agentStarts,
    ...turns,
  ];
  const byHost = new Map<string, K3sStep[]>();
  for (const step of work) byHost.set(step.host, [...(byHost.get(step.host) ?? []), step]);
  const onNodes = all.flatMap(({ node }) => {
    const own = byHost.get(node.host) ?? [];
    return [
      ...planNodeObject(planning, node, own),
      ...planOwedUncordon(api, node, health.nodes?.get(node.name), own),
    ].map(whenUp);
  });
  const staying = [...work, ...onNodes, ...planReady(planning, [...work, ...onNodes])];
  return [...staying, ...planLeavers(planning, idsOf(staying))];
}

export function warnOfK3sStrays(situation: K3sSituation): readonly Problem[] {
  const { review, health, prune } = situation;
  const members = health.roster && !review.founder ? warnOfStrays(health.roster, prune) : [];
  return [...members, ...warnOfStrayNodes(straysOf(situation), prune)];
}

function makeChoices(situation: K3sSituation): Planning {
  const { review, health, chosen } = situation;
  const isSeated = (server: Server): boolean => {
    const seat = seatOf(situation, server);
    return seat
      ? (health.roster?.seated.includes(seat) ?? false)
      : server === review.founder || review.holders.includes(server);
  };
  const rank = (server: Server): number => (faultOf(situation, server) ? 2 : 0) + (chosen.has(server.host) ? 0 : 1);
  const [first, ...others] = review.servers.filter(isSeated).sort((a, b) => rank(a) - rank(b));
  if (!first) throw new Error("a k3s cluster has a server that holds it or founds it");
  const joiners = review.servers.filter((server) => !isSeated(server));
  return {
    ...situation,
    seated: [first, ...others],
    joiners,
    api: [first, ...others, ...joiners].map(({ api }) => api),
    datastoreKeys: (server) => datastoreKeys(situation, server),
  };
}

function datastoreKeys(
  { review, ownEtcd }: K3sSituation,
  { host, observed }: Pick<Server, "host" | "observed">,
): Strings {
  const { datastore } = review.k3s;
  const { etcdCertDir } = observed.layout;
  const { certificate: certFile, key: keyFile } = pairPaths(etcdCertDir, `node-${host}`);
  const own = ownEtcd && {
    endpoint: ownEtcd.endpoints.join(),
    caFile: pairPaths(etcdCertDir, "ca").certificate,
    certFile,
    keyFile,
  };
  const { kind: _, ...given } = datastore;
  return Object.fromEntries(
    Object.entries(own ?? given).flatMap(([key, value]) =>
      value ? [[`datastore-${key.toLowerCase()}`, String(value)]] : [],
    ),
  );
}

/** Joins go first where they can, since three servers restart with no outage. */
function mustRestartFirst(planning: Planning, { node, unit, changedKeys }: Setup<Server>): boolean {
  if (isMigrating(planning, node)) return true;
  const mayDiffer = changedKeys.some((key) => mustAgree.test(key)) || isOwed(node.observed, node.unit);
  return planning.review.store === "etcd" && unit?.need === "restart" && mayDiffer;
}

interface Turn {
  readonly setup: Setup;
  readonly step: K3sStep;
}

/** A restart stops no pod. An upgrade is drained for, if the node's pods run and have somewhere to go. */
function chainOf(planning: Planning, { setup: { node, upgrades }, step }: Turn): readonly K3sStep[] {
  const { nodes } = planning.health;
  const drains = upgrades.length > 0 && nodes !== undefined && nodes.size > 1 && !whyNotReady(nodes.get(node.name));
  return drains ? whileDrained(planning, node, "k3s is to be upgraded", [step]) : [step];
}
