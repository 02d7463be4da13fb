import { findCertificates } from "../../../../src/cluster/credentials/certificates.ts";
import { findTokens } from "../../../../src/cluster/credentials/tokens.ts";
import { readRecordedCluster } from "../../../../src/cluster/recorded.ts";
import { secretsIn } from "../../../../src/kubernetes/encryption-config.ts";
import { planRenewal } from "../../../../src/operations/certs-renew.ts";
import { tokenStages } from "../../../../src/operations/tokens-rotate.ts";
import { publicKeyOf } from "../../../../src/pki/parse.ts";
import type { ModelCluster } from "../cluster.ts";
import { flagsOf } from "../commands.ts";
import { describeProblems, describeRun } from "../describe.ts";
import type { Part } from "../parts.ts";

const pki = "/etc/kubernetes/pki";

export const handlers: Part["handlers"] = (run, host) => ({
  "rewrite-objects": ({ resources }) => run.note("rewrote", resources.join()),
  "regenerate-token-secrets": () => run.note("regenerated", "token Secrets"),
  "skip-if-tokens-new": () => undefined,
  "await-tokens-new": () => undefined,
  "await-tokens-read": () => run.note("let pods read their tokens on", host.name),
});

const flagValue = (words: readonly string[], flag: string) =>
  words.includes(flag) ? words[words.indexOf(flag) + 1] : undefined;
const namesIn = (words: readonly string[]) =>
  words.filter((word, at) => ![word, words[at - 1]].some((one) => one?.startsWith("--")));

/** `--kill-at N` dies at the Nth chance that writing keys and certificates gives. */
async function playStages(cluster: ModelCluster, fleet, planStage, words: readonly string[]) {
  const lines = [];
  let left = Number(flagValue(words, "--kill-at") ?? Infinity);
  for (;;) {
    const { steps, later = [], notes = [], unreachable = [] } = await planStage();
    const observation = await cluster.observe().catch(() => undefined);
    const killsAfter = (_, { id }) => id.startsWith("certificates") && --left === 0;
    const { run, failures } = await cluster.perform(fleet, steps, observation, { killsAfter });
    const phase = notes.map((note) => /^(\w+):/.exec(note)?.[1]).find(Boolean);
    lines.push(...describeRun(run).map((line) => (phase && !line.startsWith("FAULT") ? `${phase}: ${line}` : line)));
    if (failures.length > 0 || later.length === 0)
      return [...lines, ...describeProblems("failed", [...failures, ...unreachable])];
  }
}

/** What each API server writes and signs with, every other must accept: as running, and as it would start. */
function checkKeys({ world }: ModelCluster): string[] {
  const views = world
    .all()
    .filter((host) => host.isUp("kube-apiserver"))
    .flatMap((host) => [
      (path) => host.service("kube-apiserver").loaded.get(path) ?? host.read(path),
      (path) => host.read(path),
    ]);
  const keysOf = (read) => secretsIn(read(`${pki}/secrets_encryption.yaml`) ?? "");
  const fits = (writer, reader) =>
    reader(`${pki}/sa.pub`).includes(publicKeyOf(writer(`${pki}/sa.key`))) &&
    keysOf(writer)
      .slice(0, 1)
      .every((key) => keysOf(reader).includes(key));
  return views.every((writer) => views.every((reader) => fits(writer, reader)))
    ? []
    : ["FAULT a server refuses another's key"];
}

export const commands: Part["commands"] = {
  async "certs-renew"(cluster, ...words) {
    const fleet = await cluster.fleet(flagsOf(words));
    return playStages(cluster, fleet, () => planRenewal(fleet, namesIn(words)), words);
  },

  async "tokens-rotate"(cluster, ...words) {
    const fleet = await cluster.fleet(flagsOf(words));
    const stages = tokenStages(fleet, { names: namesIn(words), stopAfter: flagValue(words, "--stop-after") });
    return [...(await playStages(cluster, fleet, stages, words)), ...checkKeys(cluster)];
  },

  async "certs-list"(cluster) {
    const found = findCertificates((await readRecordedCluster(await cluster.fleet())).hosts, Date.now());
    const hostsOf = (name) => found.filter((one) => one.name === name).map(({ host }) => host);
    return [...new Set(found.map(({ name }) => name))].sort().map((name) => `${name} on ${hostsOf(name).join(" ")}`);
  },

  async "tokens-list"(cluster) {
    const found = findTokens((await readRecordedCluster(await cluster.fleet())).hosts);
    return found.map(({ name, hosts, phase }) => `${name} on ${hosts.join(" ")}${phase ? ` at ${phase}` : ""}`);
  },

  /** The keys that a host accepts, and the other files of their rotations. */
  "keys-on"({ world }, name) {
    const host = world.host(name);
    const files = host.filesIn(pki).filter((path) => /next|stage|retired/.test(path));
    return [
      `${host.read(`${pki}/sa.pub`).match(/BEGIN/g).length} for service accounts, ${secretsIn(host.read(`${pki}/secrets_encryption.yaml`) ?? "").length} for encryption`,
      ...files.map((path) => path.replace(/.*\//, "").replace(/-[\da-f]{12}/, "-DIGEST")).sort(),
    ];
  },
};
