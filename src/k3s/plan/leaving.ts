import { minorOf } from "../../artifacts/upgrade-paths.ts";
import { idsOf, inSequence, placeAfter } from "../../engine/step.ts";
import { listHosts, type Problem } from "../../errors.ts";
import { peerUrl } from "../../etcd/layout.ts";
import { planLeaving as planMembersLeaving } from "../../etcd/membership/plan.ts";
import { unitPath } from "../../host/unit-file.ts";
import { isSilent } from "../../kubernetes/objects.ts";
import { drainIdOf, findStrays, planDepartures, type Strays, straysToPrune } from "../../kubernetes/plan/strays.ts";
import { embeddedMember, pathsOf, serverLabel } from "../layout.ts";
import { type AnyAction, ids, type K3sSituation, type K3sStep, type Planning } from "./situation.ts";

export function straysOf({ review, health, leavers }: K3sSituation): Strays {
  return findStrays({
    found: health.nodes,
    listed: review.k3s.nodes,
    leavers: leavers.map(({ host, k3s }) => ({ host, name: k3s.name })),
  });
}

/** The servers that have left the inventory and still serve an older minor release, which no newer agent may talk to. */
export function outdatedStrays(situation: K3sSituation): readonly string[] {
  const wanted = minorOf(situation.review.k3s.version);
  return straysOf(situation).own.flatMap(({ name, found }) => {
    const serves = found?.metadata.labels?.[serverLabel] !== undefined && !isSilent(found);
    return serves && minorOf(found.status?.nodeInfo?.kubeletVersion ?? "") < wanted ? [name] : [];
  });
}

/** A node is removed, and what it knew is not. */
export function warnOfKnownTokens(situation: K3sSituation): readonly Problem[] {
  const { prune, leavers, review } = situation;
  const strays = prune ? straysOf(situation).own : [];
  if (strays.length === 0) return [];
  const hadServer =
    leavers.some(({ k3s }) => k3s.role === "server") ||
    strays.some(({ found }) => found?.metadata.labels?.[serverLabel] !== undefined);
  const names = [
    ...(hadServer || !review.tokens.agent ? ["token"] : []),
    ...(review.tokens.agent ? ["agent-token"] : []),
  ];
  return [
    {
      code: "secret-exposed",
      cause: `${listHosts(strays.map(({ name }) => name))} held the ${names.join(" and ")}, with which a copy of the disk could join again`,
      fix:
        hadServer || !review.tokens.agent
          ? "if that disk may fall into other hands, run `kubekeel tokens rotate`, then `kubekeel certs rotate-ca --drop-old`"
          : "if that disk may fall into other hands, run `kubekeel tokens rotate agent-token`",
    },
  ];
}

/** The members that are dead and unwanted. They go first, as nothing may join or restart beside them. */
export function planExpulsions({ health: { roster }, prune }: Planning): readonly K3sStep[] {
  return roster ? inSequence(planMembersLeaving(roster, prune).dead) : [];
}

/** What has left the inventory is drained, leaves etcd, is stopped for good, and only then loses its Node. */
export function planLeavers(planning: Planning, after: readonly string[]): readonly K3sStep[] {
  const { health, prune, api, rollout, seated, leavers } = planning;
  if (!prune) return [];
  const own = straysToPrune(straysOf(planning));
  const drained = [...after, ...own.map(drainIdOf)];
  const members = (health.roster ? planMembersLeaving(health.roster, prune).living : []).map((step) =>
    placeAfter(step, drained),
  );
  const retirements = leavers.map((leaver) =>
    placeAfter(planRetirement(planning, leaver), [...drained, ...idsOf(members)]),
  );

  // k3s removes the member of a Node that is deleted, with no regard for the quorum.
  const beforeDeletion = (): readonly string[] => idsOf([...members, ...retirements]);
  const departures = planDepartures({ api, rollout, via: seated[0].host, after, beforeDeletion }, own);
  const withPassword = (action: AnyAction): AnyAction =>
    action.type === "delete-node" ? { ...action, type: "forget-node" } : action;
  return [
    ...departures.map((step) => ({ ...step, actions: step.actions.map(withPassword) })),
    ...members,
    ...retirements,
  ];
}

function planRetirement(
  { health: { roster }, api, seated }: Planning,
  { host, k3s, ownFiles }: K3sSituation["leavers"][number],
): K3sStep {
  const isMember = roster !== undefined && k3s.role === "server";
  const peerUrls = [peerUrl(embeddedMember({ files: new Map() }, k3s))];
  const server = { ...seated[0].api, host, address: k3s.address };
  const { token, agentToken, environment } = pathsOf(k3s);
  const files = [token, agentToken, environment, k3s.configFile, unitPath(k3s.unit)];
  return {
    id: ids.retire(host),
    host,
    service: k3s.unit,
    summary: `stop ${k3s.unit} and its pods for good${isMember ? ", and move its etcd data aside" : ""}`,
    reason: "it is no longer a node",
    impact: "destructive",
    actions: [
      ...(k3s.role === "server" && !roster
        ? [{ type: "check-api-servers", server, others: api, unlessDown: true } as const]
        : []),
      // It is out by now, unless the plan was made with no list to tell.
      ...(isMember ? [{ type: "expel-member", peers: roster.peers, peerUrls, isBroken: false } as const] : []),
      { type: "remove-k3s", k3s, keepsData: true },
      { type: "release-files", paths: files.filter((path) => ownFiles.has(path)) },
    ],
  };
}
