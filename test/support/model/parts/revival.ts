import { secretGroups } from "../../../../src/backup/secrets.ts";
import { examineCluster } from "../../../../src/cluster/examine.ts";
import { planRecovery } from "../../../../src/cluster/revival/recover.ts";
import { isRebuilt } from "../../../../src/cluster/revival/recover-checks.ts";
import { isRestored, planRestore } from "../../../../src/cluster/revival/restore.ts";
import { observeWreck } from "../../../../src/cluster/revival/survivors.ts";
import { predecessorsOf } from "../../../../src/engine/step.ts";
import { markPath } from "../../../../src/host/files.ts";
import type { Part } from "../parts.ts";

// Only the plans that replace the data are played here. Their scripts run on real hosts.

/** Steps of one kind that wait for the same kinds share a line. */
function describePlan({ steps, notes }): string[] {
  const kindOf = (id: string) => id.replace(/:.*/, "");
  const lines = new Map<string, string[]>();
  for (const step of steps) {
    const after = [...new Set(predecessorsOf(step).map(kindOf))].join(" ");
    const line = [kindOf(step.id), step.outage && "(outage)", "on HOSTS", after && `after ${after}`]
      .filter(Boolean)
      .join(" ");
    lines.set(line, [...(lines.get(line) ?? []), step.host]);
  }
  return [...[...lines].map(([line, hosts]) => line.replace("HOSTS", hosts.join(" "))), ...notes];
}

const saved = new Map<string, object>();

export const commands: Part["commands"] = {
  /** `plan-recover [HOST]` */
  async "plan-recover"(cluster, from) {
    const wreck = await observeWreck(await cluster.fleet({}), "the test");
    return isRebuilt(wreck) ? ["an earlier run has replaced the data"] : describePlan(planRecovery(wreck, from));
  },

  /** `mark HOSTS NAME TEXT`, as an interrupted run would leave it. */
  mark({ world }, hosts, name, ...words) {
    for (const host of hosts.split(",")) world.host(host).put(markPath(name), words.join(" "));
  },

  /** `stage HOSTS STEM PHASE`, as a rotation that was killed right after entering the phase would leave it. */
  stage({ world }, hosts, stem, phase) {
    for (const host of hosts.split(",")) world.host(host).put(`/etc/kubernetes/pki/${stem}.stage`, `${phase}\n`);
  },

  /** `back-up NAME [PART=VERSION]...` keeps the hosts' secrets, and a record, under that name. */
  async "back-up"(cluster, name, ...versions) {
    const hosts = await examineCluster(await cluster.fleet({}), {}, (found) => found.hosts);
    const secrets = hosts.flatMap(({ layout, files }) =>
      secretGroups(layout).flatMap(({ group, folder, needed }) =>
        needed.map((file) => [`${group}/${file}`, files.get(`${folder}/${file}`)]),
      ),
    );
    const { record } = (hosts.find(({ layout }) => layout.node?.controlPlane) ?? hosts[0]).facts;
    const manifest = {
      cluster: record.cluster,
      created: "2030-01-01T00:00:00Z",
      host: hosts[0].name,
      store: {},
      versions: Object.fromEntries(versions.map((pair) => pair.split("="))),
    };
    saved.set(name, { manifest, record, secrets: new Map(secrets) });
  },

  /** `plan-restore NAME [BYTES]`; a name that was never backed up is a bare snapshot. */
  async "plan-restore"(cluster, name, size = "4128") {
    const backup = {
      name,
      secrets: new Map(),
      store: { kind: name.endsWith(".sqlite") ? "sqlite" : "etcd", size: Number(size), sha256: "sum" },
      ...saved.get(name),
    };
    const fleet = await cluster.fleet({});
    const plan = await examineCluster(fleet, {}, (found) => {
      const restoring = { ...found, backup, token: "new", now: Date.now() };
      return isRestored(restoring) ? undefined : planRestore(restoring);
    });
    if (!plan) return ["an earlier run has replaced the data"];
    const written = plan.steps
      .filter(({ id }) => id.startsWith("restore-secrets"))
      .slice(0, 1)
      .flatMap(({ changes }) => changes);
    const configuration = plan.steps
      .flatMap(({ actions }) => actions.flatMap(({ files = [] }) => files))
      .find(({ path }) => path.endsWith("secrets_encryption.yaml"));
    const names = configuration?.content.match(/(?<=name: )\S+/g).map((one) => one.replace(/-.*/, "-DIGEST"));
    return [
      ...describePlan(plan),
      ...written.map(({ path, note }) => `writes ${path}: ${note}`),
      ...(names ? [`the encryption keys are named ${names.join(" ")}`] : []),
    ];
  },
};
