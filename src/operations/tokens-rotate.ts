import { chooseNames } from "../cluster/credentials/names.ts";
import { refuseOtherWork } from "../cluster/credentials/renewal.ts";
import type { Fleet } from "../cluster/fleet.ts";
import { type Observation, observeCluster } from "../cluster/observe.ts";
import { apiOf, encryptionSubject, serviceAccountSubject } from "../cluster/rotation/keys.ts";
import { noteOutages } from "../cluster/rotation/notes.ts";
import { advancesLeft, describeAdvance, phaseOf, refuseIfHeld } from "../cluster/rotation/plan.ts";
import type { RotationSubject } from "../cluster/rotation/subject.ts";
import type { RunSummary } from "../engine/events.ts";
import { KubekeelError } from "../errors.ts";
import { KubernetesApi } from "../kubernetes/client.ts";
import { readTokenSecrets } from "../kubernetes/service-account-tokens.ts";
import { accountsOf, otherAccounts } from "../kubernetes/static-tokens.ts";
import type { ClusterSpec } from "../spec/cluster.ts";
import { rotateK3s } from "./k3s-rotation.ts";
import type { ChangeOptions, NameOptions } from "./options.ts";
import { rotationStages } from "./rotation.ts";
import { lockHolder, withFleet } from "./session.ts";
import { converging, runStages, type Stage } from "./stages.ts";

const command = "tokens rotate";
const allStatic = "static-tokens";
const keys = [serviceAccountSubject, encryptionSubject];

export interface TokensRotateOptions extends ChangeOptions, NameOptions {
  /** Pauses the rotation of a key there, with the old one still accepted. Default: it runs to its end. */
  readonly stopAfter?: "trust" | "reissue";
}

/** Replaces static tokens at one go, and the service-account and encryption keys phase by phase. */
export function tokensRotate(options: TokensRotateOptions): Promise<RunSummary> {
  return withFleet(options, (fleet) =>
    fleet.source.distribution === "k3s"
      ? rotateK3s(fleet, command, options)
      : runStages(fleet, command, options, tokenStages(fleet, options)),
  );
}

/** The static tokens go first. So a run that finds a key's rotation under way has them behind it. */
export function tokenStages(fleet: Fleet, { names = [], stopAfter }: TokensRotateOptions): () => Promise<Stage> {
  if (fleet.source.distribution === "etcd") {
    const fix = "its clients log in with certificates: see `kubekeel certs --help`";
    throw new KubekeelError({ code: "usage", cause: "a cluster of etcd alone has no tokens or keys", fix });
  }
  let subjects: readonly RotationSubject[] | undefined;
  const replace = new Set<string>();
  const ofKeys = rotationStages(fleet, {
    command,
    stopAfter,
    intent: { replace },
    subjects: () => subjects ?? [],
    notes: (chosen, observation) => notesOn(fleet, chosen, observation),
  });

  return async () => {
    if (subjects) return ofKeys();
    const observation = await observeCluster(fleet, lockHolder(command), (spec) => ({ replace: choose(spec, names) }));
    const chosen = observation.intent.replace ?? new Set();
    subjects = keys.filter(({ name }) => chosen.has(name));
    for (const { name } of subjects) replace.add(name);
    const hasStatic = chosen.size > subjects.length;
    if (subjects.some((subject) => phaseOf(subject, observation))) {
      const stage = await ofKeys();
      const note = `This run goes on with a key's rotation, and leaves the static tokens. To replace them, name ${allStatic}.`;
      return hasStatic ? { ...stage, notes: [...(stage.notes ?? []), note] } : stage;
    }

    refuseOtherWork(observation);
    const advances = advancesLeft(subjects, observation, stopAfter ?? "clean");
    if (advances[0]) refuseIfHeld(advances[0], observation);
    const stage = converging(observation);
    // With no static token, there may still be a record to write: `apply` refuses a new key in the inventory.
    if (stage.steps.length === 0) return ofKeys();
    const ofStatic = `Each API server refuses the old static tokens from its restart on. The new ones are in ${observation.spec.kubernetes?.tokenDir} on the control-plane hosts.`;
    const notes = [
      ...stage.notes,
      ...(hasStatic ? [ofStatic, ...noteOtherAccounts(observation)] : []),
      ...noteOutages(subjects, observation),
      ...(await notesOn(fleet, subjects, observation)),
    ];
    return { ...stage, notes, later: advances.map(describeAdvance) };
  };
}

function choose({ kubernetes }: ClusterSpec, names: readonly string[]): ReadonlySet<string> {
  const accounts = kubernetes?.tokenDir ? accountsOf(kubernetes.nodes) : [];
  const known = [
    serviceAccountSubject.name,
    ...(kubernetes?.encryption ? [encryptionSubject.name] : []),
    ...(accounts.length > 0 ? [allStatic, ...accounts] : []),
  ];
  const chosen = chooseNames(names, known, "token or key that can be rotated");
  return new Set([...chosen].flatMap((name) => (name === allStatic ? accounts : name)));
}

function noteOtherAccounts({ kubernetes }: Observation): readonly string[] {
  const others = kubernetes ? otherAccounts(kubernetes.review.kubernetes, kubernetes.review.nodes) : [];
  if (others.length === 0) return [];
  return [
    `The tokens of these accounts stay as they are: ${others.join(", ")}. \`apply --prune\` revokes those of hosts that have left.`,
  ];
}

async function notesOn(
  { channels }: Fleet,
  subjects: readonly RotationSubject[],
  observation: Observation,
): Promise<readonly string[]> {
  const notes: string[] = [];
  if (subjects.includes(serviceAccountSubject)) {
    notes.push(
      "Service-account tokens of the old key stop working at the drop. Pods get new ones in place; a program that reads its token only once must restart, and tokens used outside the cluster must be made again.",
    );
    const isUp = observation.kubernetes?.health.objects !== undefined;
    const secrets = isUp ? await readTokenSecrets(new KubernetesApi(channels, apiOf(observation))) : [];
    const named = secrets.map(({ namespace, name }) => `${namespace}/${name}`).join(", ");
    if (named) notes.push(`These Secrets get a new token, which whoever has a copy must fetch: ${named}.`);
  }
  if (subjects.includes(encryptionSubject)) {
    notes.push(
      "Older snapshots need the old encryption key, which stays on the control-plane hosts in a .retired file. Take a new backup afterwards.",
    );
  }
  return notes;
}
