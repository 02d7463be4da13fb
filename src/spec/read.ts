import type { Architecture } from "../artifacts/catalogue.ts";
import { type Problem, refuseIfAny } from "../errors.ts";
import type { Inventory, Value, Variables } from "../inventory/types.ts";
import type { Target } from "../ssh/types.ts";
import type { BackupSpec } from "./backup.ts";
import { buildBackup } from "./build/backup.ts";
import { buildCluster, clusterName, readRewrites } from "./build/cluster.ts";
import { buildK3sCluster } from "./build/k3s/cluster.ts";
import { channelToLookUp } from "./build/k3s/release.ts";
import type { ClusterSpec, Distribution, Remembered, Strings } from "./cluster.ts";
import { type ConnectionContext, readTarget } from "./connections.ts";
import { credentialsIn } from "./credentials.ts";
import { describeSettings, secretsOf } from "./describe.ts";
import type { ClusterDescription } from "./description.ts";
import { union } from "./dialects/layout.ts";
import { Findings } from "./findings.ts";
import { groupWarnings } from "./group-warnings.ts";
import type { ReaderSource, SettingsReader } from "./reader.ts";
import { k3sDownloads } from "./settings/k3s.ts";
import { prepare, readerOf, readerWithFacts, type Setup } from "./setup.ts";
import { audiencesOf, hostsOf, type Member, topologyRefusals, topologyWarnings } from "./topology.ts";
import { type Review, review } from "./unhonoured/review.ts";

/** What the hosts told. */
export interface Seen extends Pick<ReaderSource, "inherited" | "running"> {
  /** Under Ansible's names, for every host that answered. */
  readonly facts: ReadonlyMap<string, Variables>;
  /** From the hosts' records; absent for a new cluster. */
  readonly remembered?: Remembered;
  /** Where the channel leads, if `channel` named one. */
  readonly release?: string;
}

/** A cluster as its inventory has it. */
export interface ClusterSource {
  readonly name: string;
  readonly distribution: Distribution;
  /** Sorted by name. A host with no role is a client of etcd. */
  readonly hosts: readonly Member[];
  /** How to reach each of `hosts`. Throws what is wrong with the connection variables. */
  targets(): Target[];
  /** How to reach a host that the inventory lists and gives no role. */
  targetOutside(host: string): Target | undefined;
  /** The inventory's hosts that fit a `--limit` pattern, which may name groups made at run time. */
  match(limit: string): readonly string[];
  /** Throws only what is wrong with the settings for backups. */
  backup(): BackupSpec;
  /** By host, where the inventory states it. */
  architectures(): ReadonlyMap<string, Architecture>;
  /** Texts to mask. `resolve` may add to them. */
  secrets(): readonly string[];
  /** Never refuses a setting: what `check` would throw is among the warnings. */
  describe(): ClusterDescription;
  /** Throws, as one error, every refusal that needs no facts. */
  check(): void;
  /** The channel of k3s that must be looked up before `resolve`, if one must, and the inventory's download sites. */
  channel(seen: Seen): { readonly name: string; readonly rewrites: Strings } | undefined;
  /** Throws every refusal as one error. */
  resolve(seen: Seen): ClusterSpec;
}

/** Throws only when the hosts' roles cannot be told. */
export function readCluster(inventory: Inventory, flags: ConnectionContext["flags"]): ClusterSource {
  const setup = prepare(inventory);
  const { layout } = setup;
  const name = clusterName(readerOf(setup), layout);
  const build = layout.distribution === "k3s" ? buildK3sCluster : buildCluster;
  const hosts = hostsOf(layout);

  const logins = once(() => readLogins(setup, flags));
  const draft = once(() => {
    const read = readerOf(setup);
    const spec = build(read, layout, new Map());
    buildBackup(read, layout);
    return { read, chosen: spec.remembered.defaults, k3s: spec.k3s, ...judge(setup, read, logins().read) };
  });
  const resolvedSecrets = new Set<string>();

  return {
    name,
    distribution: layout.distribution,
    hosts,
    match: (limit) => setup.inventory.match(limit),
    check: () => refuseIfAny(draft().refusals),

    targets() {
      refuseIfAny(logins().read.refusals.list());
      return logins().targets;
    },

    targetOutside(host) {
      if (!inventory.hosts.includes(host) || hosts.some((one) => one.name === host)) return undefined;
      const { read, targets } = readLogins(setup, flags, [host]);
      for (const secret of secretsOf(read)) resolvedSecrets.add(secret);
      return read.refusals.list().length === 0 ? targets.find(({ local }) => !local) : undefined;
    },

    backup() {
      const read = readerOf(setup, { awaitsFacts: false });
      const backup = buildBackup(read, layout);
      refuseIfAny(read.refusals.list().map((problem) => withoutSecrets(problem, inventory.secrets())));
      return backup;
    },

    architectures() {
      const read = readerOf(setup);
      const stated = hosts.flatMap(({ name: host }) => {
        const architecture = read.get("host_architecture", host);
        return architecture ? [[host, architecture] as const] : [];
      });
      refuseIfAny(read.refusals.list());
      return new Map(stated);
    },

    secrets() {
      const read = [logins().read, draft().read].flatMap(secretsOf);
      const given = [flags.password, flags.becomePassword].flatMap((password) => password || []);
      return union(setup.inventory.secrets(), read, given, [...resolvedSecrets]);
    },

    describe() {
      const { read, chosen, k3s, ignored, refusals, warnings } = draft();
      const settings = describeSettings([logins().read, read], chosen);
      const { distribution, dialect } = layout;
      // While options wait for facts, so may the choice of datastore.
      const datastore = k3s &&
        !settings.some(({ withheld }) => withheld === "needs-facts") && { datastore: k3s.datastore.kind };
      return {
        name,
        distribution,
        dialect,
        ...datastore,
        hosts,
        settings,
        ignored,
        warnings: [...refusals, ...warnings],
      };
    },

    channel({ facts, remembered, ...adopted }) {
      if (layout.distribution !== "k3s") return undefined;
      const read = readerWithFacts(setup, facts, remembered?.defaults ?? {}, adopted);
      const channel = channelToLookUp(read);
      return channel === undefined ? undefined : { name: channel, rewrites: readRewrites(read, k3sDownloads) };
    },

    resolve({ facts, remembered, release, ...adopted }) {
      const read = readerWithFacts(setup, facts, remembered?.defaults ?? {}, adopted);
      const spec = build(read, layout, facts, remembered?.owned, release);
      const backup = buildBackup(read, layout);
      const key = spec.kubernetes?.encryption?.key;
      const inherited = [...(adopted.inherited?.values() ?? [])].map(({ k3s }) => (k3s ?? null) as Value);
      for (const secret of credentialsIn(inherited)) resolvedSecrets.add(secret);
      for (const secret of [...secretsOf(read), ...(key ? [key] : [])]) resolvedSecrets.add(secret);

      const { refusals, lacks, warnings } = judge(setup, read, logins().read);
      refuseIfAny(refusals);
      if (spec.k3s?.version === "") throw new Error("k3s's channel has not been looked up");
      return { ...spec, backup, lacks, warnings };
    },
  };
}

/** A reader of their own, since connection variables cannot wait for facts, and are no part of the cluster's record. */
function readLogins(
  setup: Setup,
  flags: ConnectionContext["flags"],
  hosts = audiencesOf(setup.layout).all,
): { read: SettingsReader; targets: Target[] } {
  const { layout, bastion, inventory } = setup;
  const audiences = audiencesOf(layout);
  const all = union(hosts, bastion ? [bastion] : []);
  const read = readerOf(setup, { audiences: { ...audiences, all }, awaitsFacts: false });
  const context = { flags, bastion, config: inventory.settings };
  return { read, targets: hosts.map((host) => readTarget(read, host, context)) };
}

function judge(setup: Setup, read: SettingsReader, logins: SettingsReader): Review {
  const { layout, inventory } = setup;
  // Read for their faults and for `config`; they took effect before this reader was made.
  read.get("kubekeel_groups");
  read.get("kubekeel_ignore");
  const reviewed = review(setup, read, logins);

  const conclude = (...problems: readonly (readonly Problem[])[]): Problem[] => {
    const findings = new Findings();
    for (const problem of problems.flat()) findings.add(problem);
    return findings.list().map((problem) => withoutSecrets(problem, inventory.secrets()));
  };
  return {
    ...reviewed,
    refusals: conclude(topologyRefusals(layout), logins.refusals.list(), read.refusals.list(), reviewed.refusals),
    warnings: conclude(
      inventory.warnings,
      groupWarnings(layout, inventory),
      topologyWarnings(layout),
      read.warnings.list(),
      reviewed.warnings,
    ),
  };
}

/** A refusal of two settings together quotes their values, which may have come from a vault, and a failed template its text. */
function withoutSecrets(problem: Problem, secrets: readonly string[]): Problem {
  // Shorter ones are vaulted switches and counts, and masking those would garble every message.
  const telling = [...secrets.filter((secret) => secret.length > 5), ...credentialsIn(problem.cause)];
  const mask = (text: string): string => telling.reduce((masked, secret) => masked.replaceAll(secret, "***"), text);
  return { ...problem, cause: mask(problem.cause), fix: mask(problem.fix) };
}

function once<T>(make: () => T): () => T {
  let made: T | undefined;
  return () => {
    made ??= make();
    return made;
  };
}
