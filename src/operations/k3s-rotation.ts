import { chooseNames } from "../cluster/credentials/names.ts";
import type { Fleet } from "../cluster/fleet.ts";
import { type Observation, observeCluster } from "../cluster/observe.ts";
import { isWait, pendingSteps, refuseIfChanging } from "../cluster/pending.ts";
import { k3sSituationOf } from "../cluster/plan-k3s.ts";
import type { RunSummary } from "../engine/events.ts";
import { orderSteps } from "../engine/graph.ts";
import { idsOf, placeAfter } from "../engine/step.ts";
import { KubekeelError, refuseIfAny } from "../errors.ts";
import { hasForeignUnit } from "../k3s/inherit/rewrite.ts";
import type { K3sSituation } from "../k3s/plan/situation.ts";
import { planK3sSnapshot } from "../k3s/plan/snapshot.ts";
import type { K3sReview } from "../k3s/review.ts";
import { planBackupPause, planBackupResumption } from "../k3s/rotation/backups.ts";
import { checkAuthorities, checkBeginning, checkOutsiders, signerOn } from "../k3s/rotation/checks.ts";
import { type Move, movesOf, planMove, planNotes, planPublishing } from "../k3s/rotation/moves.ts";
import { notesOn } from "../k3s/rotation/notes.ts";
import {
  type AuthorityName,
  authoritiesAmong,
  authorityFiles,
  type K3sRotation,
  type RotationName,
  secretNames,
} from "../k3s/rotation/state.ts";
import { parseToken } from "../k3s/tokens.ts";
import { type Keyring, randomWord } from "../pki/keyring.ts";
import type { ChangeOptions, NameOptions } from "./options.ts";
import { lockHolder } from "./session.ts";
import { converging, runStages, type Stage } from "./stages.ts";

export interface K3sRotationOptions extends ChangeOptions, NameOptions {
  readonly dropOld?: boolean;
  readonly stopAfter?: string;
}

type Command = K3sRotation["command"];

/** Rotates k3s's CAs, or its tokens and keys, through k3s's own mechanisms. */
export function rotateK3s(fleet: Fleet, command: Command, options: K3sRotationOptions): Promise<RunSummary> {
  refuseFlags(options);
  let stages = 0;
  return runStages(fleet, command, options, () => planK3sRotation(fleet, command, options, stages++ === 0));
}

/** Refuses now what would be refused later. */
export async function checkK3sRotation(
  { keyring }: Fleet,
  review: K3sReview,
  command: Command,
  options: K3sRotationOptions,
): Promise<void> {
  refuseFlags(options);
  if (review.rotation) resumed(review.rotation, command, options);
  else refuseIfAny(checkBeginning(review, await begun(review, command, options, keyring)));
}

function refuseFlags({ limit, stopAfter }: K3sRotationOptions): void {
  const flag = limit !== undefined ? "--limit" : stopAfter && "--stop-after";
  if (!flag) return;
  const cause = `k3s's credentials are rotated on all nodes and in one go, so ${flag} cannot be used`;
  throw new KubekeelError({ code: "usage", cause, fix: "leave it out" });
}

async function planK3sRotation(
  fleet: Fleet,
  command: Command,
  options: K3sRotationOptions,
  isFirst: boolean,
): Promise<Stage> {
  const replace = new Set(command === "tokens rotate" ? secretNames : []);
  const observation = await observeCluster(fleet, lockHolder(command), { replace });
  const situation = k3sSituationOf(observation);
  if (!situation) throw new Error("this is no k3s cluster");
  const { review } = situation;
  // A move that has begun comes before all that `apply` would do, or refuse.
  const pending = review.rotation?.isMoving ? [] : pendingSteps(observation);
  if (!review.rotation) refuseIfChanging(pending.filter((step) => !isWait(step)));

  const rotation = review.rotation
    ? resumed(review.rotation, command, options)
    : await begun(review, command, options, fleet.keyring);
  if (!review.rotation) refuseIfAny(checkBeginning(review, rotation));
  refuseIfAny(checkOutsiders(situation, rotation));
  // An agent that misses a new token gets it from `apply`. One that misses a new CA must not be left behind unnoticed.
  if (rotation.names.includes("ca")) refuseIfAny(observation.unreachable);

  const next = nextStage(observation, situation, rotation, pending.length > 0);
  const stage = review.rotation ? next : (rewriting(observation, next) ?? next);
  const notes = [...(stage.notes ?? []), ...(isFirst ? notesOn(review, rotation) : [])];
  return { unreachable: observation.unreachable, ...stage, notes, steps: orderSteps(stage.steps) };
}

/** A node that restarted by itself on another tool's files would come back with the former token. */
function rewriting(observation: Observation, { later = [] }: Stage): Stage | undefined {
  const { k3s } = observation;
  if (!k3s || ![...k3s.review.servers, ...k3s.review.agents].some(hasForeignUnit)) return undefined;
  const stage = converging({ ...observation, k3s: { ...k3s, review: { ...k3s.review, rewritesAll: true } } });
  return { ...stage, later: ["Begin the rotation.", ...later] };
}

function nextStage(observation: Observation, situation: K3sSituation, rotation: K3sRotation, isBehind: boolean): Stage {
  const { review } = situation;
  const moves = movesOf(review, rotation).slice(rotation.done);
  const [move, ...others] = moves;
  const restarts = ({ restarts }: Move): string =>
    `restart the servers one at a time${restarts.some(({ role }) => role === "agent") ? ", then the agents" : ""}.`;
  const describe = (rest: readonly Move[]): readonly string[] => [
    ...rest.map((one) => `${capitalized(one.summary)}, and ${restarts(one)}`),
    ...(rotation.isClosing ? [] : ["Put back the settings that the rotation has loosened."]),
    "Forget the rotation.",
  ];
  const moving = (one: Move): Stage => ({
    steps: planMove(review, rotation, one),
    later: [capitalized(restarts(one)), ...describe(others)],
  });

  const pauses = planBackupPause(observation.hosts, rotation);
  if (!review.rotation) {
    const snapshot = planK3sSnapshot(situation);
    const notes = planNotes(review, rotation, "note-rotation").map((step) => placeAfter(step, idsOf(snapshot)));
    const { steps, later } = move?.isUrgent ? moving(move) : { steps: [], later: describe(moves) };
    const noted = [...notes, ...pauses.map((step) => placeAfter(step, idsOf(notes)))];
    return { steps: [...snapshot, ...noted, ...steps.map((step) => placeAfter(step, idsOf(noted)))], later };
  }
  if (pauses.length > 0 && !rotation.isClosing) return { steps: pauses, later: describe(moves) };
  if (isBehind && !move?.isUrgent) return { ...converging(observation), later: describe(moves) };
  if (rotation.done > 0) refuseIfAny(checkAuthorities(review, rotation));
  if (move) return moving(move);
  if (rotation.isClosing) {
    const resumptions = planBackupResumption(observation.hosts);
    const forgettings = planNotes(review, undefined, "forget-rotation");
    return { steps: [...resumptions, ...forgettings.map((step) => placeAfter(step, idsOf(resumptions)))] };
  }
  const publishing = planPublishing(review, rotation);
  const closing = planNotes(review, { ...rotation, isClosing: true }, "close-rotation");
  return { steps: [...publishing, ...closing.map((step) => placeAfter(step, idsOf(publishing)))], later: describe([]) };
}

function capitalized(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

function resumed(rotation: K3sRotation, command: Command, { names = [], dropOld }: K3sRotationOptions): K3sRotation {
  const isSame = command === rotation.command && names.every((name) => rotation.names.some((one) => one === name));
  const dropsOld = rotation.dropsOld || Boolean(dropOld);
  if (isSame && !(rotation.isClosing && dropsOld !== rotation.dropsOld)) return { ...rotation, dropsOld };
  throw new KubekeelError({
    code: "apply-pending",
    cause: "another rotation of k3s's credentials is under way",
    fix: `finish it first, with \`kubekeel ${rotation.command} ${rotation.names.join(" ")}\``,
  });
}

async function begun(
  review: K3sReview,
  command: Command,
  { names: asked, dropOld = false }: K3sRotationOptions,
  keyring: Keyring,
): Promise<K3sRotation> {
  const { k3s, servers } = review;
  const names = [...(command === "tokens rotate" ? chooseSecrets(review, asked) : chooseAuthorities(review, asked))];
  const make = {
    token: () => parseToken(k3s.token)?.password ?? randomWord(32),
    "agent-token": () => parseToken(k3s.agentToken)?.password ?? randomWord(32),
    "service-account-key": () => keyring.text({ make: "key", id: "k3s service", algorithm: "rsa" }),
  };
  const secrets: Record<string, string> = {};
  for (const [name, secret] of Object.entries(make)) {
    if (names.some((one) => one === name)) secrets[name] = await secret();
  }
  const former = Object.fromEntries(
    authoritiesAmong(names).map((file) => [file, servers[0] && signerOn(servers[0], file)?.fingerprint256]),
  );
  return { format: 1, command, names, dropsOld: dropOld, done: 0, isClosing: false, secrets, former };
}

/** Agents that share the servers' token get their own only when that is asked for. */
function chooseSecrets({ k3s, tokens, servers }: K3sReview, asked: readonly string[] = []): ReadonlySet<RotationName> {
  const has = {
    "agent-token": asked.length > 0 || Boolean(tokens.agent ?? k3s.agentToken),
    "encryption-key": servers.some(({ layout }) => layout.encryptsSecrets),
    token: true,
    "service-account-key": true,
  };
  return chooseNames(
    asked,
    secretNames.filter((name) => has[name]),
    "token or key",
  );
}

/** Beside an etcd that kubekeel has built, `etcd-ca` is that etcd's. */
function chooseAuthorities({ k3s }: K3sReview, asked: readonly string[] = []): ReadonlySet<RotationName> {
  const all = Object.keys(authorityFiles) as AuthorityName[];
  return chooseNames(asked, k3s.datastore.kind === "own-etcd" ? all.filter((name) => name !== "etcd-ca") : all, "CA");
}
