import { isOwed } from "../../engine/observed-host.ts";
import { idsOf } from "../../engine/step.ts";
import { KubekeelError } from "../../errors.ts";
import { isLeader } from "../../etcd/health.ts";
import { lapsedTrust } from "../../etcd/layout.ts";
import { isDown as isSilent, leaversOf } from "../../etcd/membership/roster.ts";
import { isRunning } from "../../host/state.ts";
import { debts } from "../layout.ts";
import type { Server } from "../review.ts";
import {
  about,
  awaitingServer,
  awaitingUnit,
  launching,
  planUpdate,
  restartReason,
  type Setup,
  secondLook,
  settled,
} from "./setup.ts";
import { type AnyAction, faultOf, ids, isMigrating, type K3sStep, type Planning, seatOf } from "./situation.ts";

type Case = Setup<Server>;

export interface SeatedPlan {
  /** After these, all the seated servers are up. */
  readonly steps: readonly K3sStep[];
  /** The restarts, in the order in which they should take their turns. */
  readonly restarts: readonly { readonly setup: Case; readonly step: K3sStep }[];
}

/** The servers that are down start together, since none is healthy alone. Only when all are do the others restart. */
export function planSeated(planning: Planning, cases: readonly Case[], willHaveJoined: readonly Server[]): SeatedPlan {
  const down = cases.filter((one) => isDown(planning, one));
  // What was down comes back as the release that it was, and is upgraded once there is a snapshot.
  const stale = cases.flatMap((one): readonly Case[] => {
    if (down.includes(one)) return keepsRelease(planning, one) ? [{ ...one, unit: undefined }] : [];
    return isMigrating(planning, one.node) || restartReason(planning, one) ? [one] : [];
  });
  refuseIfDegraded(planning, cases, down, stale);

  const starts = down.map((one) => planStart(planning, one));
  // The only server to restart need not be healthy first: its restart may be the cure.
  const isCured = (one: Case): boolean => stale.length === 1 && stale[0] === one;
  const waits = cases
    .filter((one) => down.includes(one) || isLockedOut(planning, one) || (faultOf(planning, one.node) && !isCured(one)))
    .map((one) => ({ ...planWait(planning, one, down.includes(one)), after: idsOf(starts) }));
  const updates = cases.filter((one) => !down.includes(one) && !stale.includes(one));

  const leads = ({ node }: Case): number => Number(isLeader(seatOf(planning, node)?.health ?? {}));
  const inOrder = stale.toSorted((a, b) => leads(a) - leads(b));
  const serving = [...planning.seated, ...willHaveJoined];
  const order = inOrder.map(({ node }) => node.host);
  return {
    steps: [...updates.flatMap((one) => planUpdate(planning, one)), ...starts, ...waits],
    restarts: inOrder.map((setup) => ({ setup, step: planRestart(planning, setup, serving, order) })),
  };
}

/** With its certificates expired a server runs and serves nobody. A migration works on a stopped server as well. */
function isDown(planning: Planning, { node, unit }: Case): boolean {
  if (isMigrating(planning, node)) return false;
  return (
    unit?.need === "start" || planning.review.renewals.get(node.host) === "expired" || awaitsEtcdsCa(planning, node)
  );
}

/** It has lost its datastore with that one's CA, and reads the renewed one only as it starts. */
function awaitsEtcdsCa(planning: Planning, node: Server): boolean {
  const { host, unit, observed } = node;
  const debt = lapsedTrust(unit);
  const isDue = isOwed(observed, debt) || planning.ownEtcd?.certificates.get(host)?.owes.includes(debt);
  return Boolean(isDue && faultOf(planning, node));
}

/** Unless an unfinished run is what stopped it: then the release that it has may be the very fault. */
function keepsRelease({ review }: Planning, { node, upgrades }: Case): boolean {
  return upgrades.length > 0 && node !== review.founder && !isOwed(node.observed, node.unit);
}

function refuseIfDegraded(
  planning: Planning,
  cases: readonly Case[],
  down: readonly Case[],
  stale: readonly Case[],
): void {
  const { health, prune } = planning;
  if (down.length > 0 || stale.length === 0) return;
  const ailing = cases.find((one) => faultOf(planning, one.node) && stale.some((other) => other !== one));
  if (ailing) {
    throw new KubekeelError({
      code: health.roster ? "etcd-degraded" : "control-plane-degraded",
      host: ailing.node.host,
      cause: `this server is unhealthy (${faultOf(planning, ailing.node)}), so no other may restart`,
      fix: `mend it first (\`journalctl -u ${ailing.node.unit}\` there may say how), then apply again`,
    });
  }
  const leaving = health.roster ? leaversOf(health.roster, prune) : [];
  const dead = health.roster?.strays.find((stray) => isSilent(stray) && !leaving.includes(stray));
  if (!dead) return;
  throw new KubekeelError({
    code: "etcd-degraded",
    cause: `the member ${dead.name}, which the inventory lacks, is down, so no other may restart`,
    fix: "apply with --prune, which removes that member first",
  });
}

function planStart(planning: Planning, one: Case): K3sStep {
  const { review, health, seated } = planning;
  const { node } = one;
  const setup = keepsRelease(planning, one) ? { ...one, upgrades: [] } : one;
  const actions = launching(setup);
  // Its member may vote although the unit is not ready, or have come up since it was observed.
  const seat = seatOf(planning, node);
  const isGuarded =
    actions.some(({ type }) => type.startsWith("restart-")) && seated.some((other) => !faultOf(planning, other));
  const guard: readonly AnyAction[] =
    isGuarded && seat && health.roster
      ? [{ type: "check-quorum", peers: health.roster.peers, member: seat.peer, unlessDown: true }]
      : [];
  const hasExpired =
    isRunning(node.observed, node.unit) &&
    (review.renewals.get(node.host) === "expired" || awaitsEtcdsCa(planning, node));
  const common = about(planning, setup);
  return {
    ...common,
    id: ids.start(node.host),
    summary: node === review.founder ? `start ${node.unit} as the first server` : `start ${node.unit}`,
    reason: hasExpired ? "its certificates have expired" : common.reason,
    outage: hasExpired,
    actions: [...guard, ...actions],
  };
}

/** After a restore, or with every server of an outside datastore wiped, only the first one's own API can delete its old node password. */
function isLockedOut({ review }: Planning, { node: { observed, paths } }: Case): boolean {
  if (isOwed(observed, debts.password)) return true;
  return review.store === "external" && review.witnesses.length > 0 && !observed.files.has(paths.kubeletCertificate);
}

function planWait(planning: Planning, one: Case, wasStarted: boolean): K3sStep {
  const { node, closing } = one;
  const forget = { type: "forget-password", api: [node.api], node: node.name } as const;
  const paid = isOwed(node.observed, debts.password) ? [{ type: "settle", services: [debts.password] } as const] : [];
  const healthy = [...awaitingServer(planning, node), ...(isLockedOut(planning, one) ? [forget] : [])];
  return {
    id: ids.wait(node.host),
    host: node.host,
    service: node.unit,
    summary: `wait until ${node.unit} is ready`,
    reason:
      planning.review.witnesses.length === 0 ? "its cluster is new" : (faultOf(planning, node) ?? "it is starting"),
    impact: "none",
    needs: [ids.start(node.host)],
    actions: wasStarted ? [awaitingUnit(node), ...healthy, ...closing, settled(node)] : [...healthy, ...paid],
  };
}

function planRestart(planning: Planning, setup: Case, serving: readonly Server[], order: readonly string[]): K3sStep {
  const { node, upgrades, closing } = setup;
  const { roster } = planning.health;
  const others = serving.filter((other) => other !== node);
  const migrates = isMigrating(planning, node);
  const seat = migrates ? undefined : seatOf(planning, node);
  // The lead goes to a server that has had its turn, or needs none, so that it moves only once.
  const among = roster &&
    seat && {
      member: seat.peer,
      peers: {
        ...roster.peers,
        all: roster.peers.all.toSorted((a, b) => order.indexOf(a.host) - order.indexOf(b.host)),
      },
    };
  const voters = serving.length + (roster?.strays.filter((stray) => !isSilent(stray)).length ?? 0);
  const verb = upgrades.length > 0 ? "upgrade" : "restart";
  return {
    ...about(planning, setup),
    id: ids.restart(node.host),
    summary: migrates ? `${verb} ${node.unit}, and move its data from SQLite to etcd` : `${verb} ${node.unit}`,
    reason: migrates ? "only etcd can have more than one server" : (restartReason(planning, setup) ?? ""),
    impact: "restart",
    outage: voters < (roster ? 3 : 2),
    actions: [
      ...(migrates ? [] : secondLook(planning, setup)),
      ...(among ? [{ type: "check-quorum", ...among } as const] : []),
      { type: "check-api-servers", server: node.api, others: others.map(({ api }) => api) },
      ...(among ? [{ type: "hand-over", ...among } as const] : []),
      ...launching(setup),
      awaitingUnit(node),
      ...awaitingServer(planning, node),
      ...closing,
      { type: "await-heartbeat", api: [node.api], node: node.name, unit: node.unit },
      settled(node),
    ],
  };
}
