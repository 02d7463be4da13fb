import { formedStepId, planFormed } from "../../engine/formed.ts";
import { isOwed } from "../../engine/observed-host.ts";
import { installStepId } from "../../engine/program-review.ts";
import { idsOf, needing, placeAfter } from "../../engine/step.ts";
import { type Problem, refuseIfAny } from "../../errors.ts";
import { pairPaths } from "../../etcd/layout.ts";
import { warnOfStrays } from "../../etcd/membership/checks.ts";
import { warnOfStrayNodes } from "../../kubernetes/plan/strays.ts";
import type { Strings } from "../../spec/cluster.ts";
import { warnOfCopies } from "../inherit/plan.ts";
import { k3sPart } from "../layout.ts";
import type { Server } from "../review.ts";
import { checkRestarts } from "../rotation/checks.ts";
import { planAgent } from "./agents.ts";
import { planJoins } from "./joins.ts";
import { outdatedStrays, planExpulsions, planLeavers, straysOf, warnOfKnownTokens } from "./leaving.ts";
import { planNodeObjects, planReady, readyStepId } from "./nodes.ts";
import { checkSituation, warnOfEtcdInside } from "./refusals.ts";
import { planSeated } from "./servers.ts";
import { type Setup, setUp } from "./setup.ts";
import { faultOf, ids, isMigrating, type K3sSituation, type K3sStep, type Planning, seatOf } from "./situation.ts";
import { planTurns } from "./turns.ts";

/** A server is let in only if it agrees on these with the one that it joins through. */
const mustAgree =
  /^(disable|flannel-|cluster-dns|egress-selector-mode|embedded-registry|secrets-encryption|supervisor-metrics)/;

/**
 * The servers that the cluster has come up first. Then the dead go out, the new servers come in, and the restarts take
 * their turns, servers before agents. Agents that are down need only a server that is up.
 */
export function planK3s(situation: K3sSituation): readonly K3sStep[] {
  refuseIfAny(checkSituation(situation));
  const planning = makeChoices(situation);
  const { review, seated, joiners, chosen } = planning;
  const setups = {
    seated: seated.map((server) => setUp(planning, server)),
    joiners: joiners.map((server) => setUp(planning, server)),
    agents: review.agents.map((agent) => setUp(planning, agent)),
  };

  const joinsLast = setups.seated.some((setup) => mustRestartFirst(planning, setup));
  const ofSeated = planSeated(planning, setups.seated, joinsLast ? [] : joiners.filter(({ host }) => chosen.has(host)));
  const restarting = ofSeated.restarts.map(({ step }) => step.host).filter((host) => chosen.has(host));
  refuseIfAny(checkRestarts(review, restarting));
  const waits = seated.map(({ host }) => ids.wait(host));
  const formed = review.witnesses.length > 0 ? [] : [planFormed(k3sPart, seated[0].host, [...chosen], waits)];
  const whenUp = (step: K3sStep): K3sStep => needing(placeAfter(step, waits), [formedStepId(k3sPart)]);

  const { evictions, joins } = planJoins(planning, setups.joiners);
  const expulsions = planExpulsions(planning);
  const restarts = ofSeated.restarts.map(({ step }) => step.id);
  // Removals need an API, and a lone server's may come up only with its restart.
  const removesLast = joinsLast && seated.length === 1 && faultOf(planning, seated[0]) !== undefined;
  const removals = [...expulsions, ...evictions.map((step) => placeAfter(step, idsOf(expulsions)))]
    .map((step) => placeAfter(step, removesLast ? restarts : []))
    .map(whenUp);
  const arrivals = joins
    .map((step) => placeAfter(whenUp(step), idsOf(removals)))
    .map((step) => (joinsLast ? needing(step, restarts) : step));

  const all = Object.values(setups).flat();
  // All wait for a new cluster's first server, so it has the operator's uplink to itself until it has its files.
  const first = review.witnesses.length === 0 ? installStepId(k3sPart, seated[0].host) : undefined;
  const deliveries = all
    .flatMap(({ steps }) => steps)
    .map((step) =>
      first && step.id !== first && step.id === installStepId(k3sPart, step.host) ? placeAfter(step, [first]) : step,
    );
  // Nothing stops until every host has its files, and the servers are as many as they can be.
  const beforeRestarts = idsOf([...deliveries, ...(removesLast ? [] : removals), ...(joinsLast ? [] : arrivals)]);
  const ofAgents = setups.agents.flatMap((setup) => planAgent(planning, setup).map((step) => ({ setup, step })));
  const turns = planTurns(planning, ofSeated.restarts, ofAgents)
    .map((step) => (step.impact === "restart" ? placeAfter(step, beforeRestarts) : step))
    .map(whenUp);

  const work = [...deliveries, ...ofSeated.steps, ...formed, ...removals, ...arrivals, ...turns];
  const nodes = all.map(({ node }) => node);
  const staying = [...work, ...planNodeObjects(planning, nodes, work).map(whenUp)];
  return withLeavers(planning, [...staying, ...planReady(planning, staying)], idsOf(ofAgents.map(({ step }) => step)));
}

/** What leaves goes last, unless it is an old server that the agents must be rid of before they are upgraded. */
function withLeavers(planning: Planning, staying: readonly K3sStep[], ofAgents: readonly string[]): readonly K3sStep[] {
  if (outdatedStrays(planning).length === 0) return [...staying, ...planLeavers(planning, idsOf(staying))];
  const servers = new Set(planning.review.servers.map(({ host }) => host));
  const leavers = planLeavers(
    planning,
    idsOf(staying.filter(({ host, id }) => servers.has(host) && id !== readyStepId)),
  );
  const waits = ({ id, host, impact }: K3sStep): boolean =>
    ofAgents.includes(id) || (!servers.has(host) && impact !== "none");
  return [...staying.map((step) => (waits(step) ? placeAfter(step, idsOf(leavers)) : step)), ...leavers];
}

export function warnOfK3s(situation: K3sSituation): readonly Problem[] {
  const { review, health, prune } = situation;
  const members =
    health.roster && review.holders.some(({ store }) => store === "etcd") ? warnOfStrays(health.roster, prune) : [];
  return [
    ...members,
    ...warnOfStrayNodes(straysOf(situation), prune),
    ...warnOfKnownTokens(situation),
    ...warnOfEtcdInside(situation),
    ...warnOfCopies(situation),
  ];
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
  if (isMigrating(planning, node) || (unit?.need === "restart" && faultOf(planning, node))) return true;
  const mayDiffer = changedKeys.some((key) => mustAgree.test(key)) || isOwed(node.observed, node.unit);
  return planning.review.store === "etcd" && unit?.need === "restart" && mayDiffer;
}
