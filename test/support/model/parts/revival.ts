import { secretGroups } from "../../../../src/backup/secrets.ts";
import { examineCluster } from "../../../../src/cluster/examine.ts";
import { planRecovery } from "../../../../src/cluster/revival/recover.ts";
import { planRestore } from "../../../../src/cluster/revival/restore.ts";
import { observeWreck } from "../../../../src/cluster/revival/survivors.ts";
import { predecessorsOf } from "../../../../src/engine/step.ts";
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
  "plan-recover": async (cluster, from) =>
    describePlan(planRecovery(await observeWreck(await cluster.fleet({}), "the test"), from)),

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
      store: { kind: "etcd", size: Number(size), sha256: "" },
      ...saved.get(name),
    };
    const fleet = await cluster.fleet({});
    const plan = await examineCluster(fleet, {}, (found) =>
      planRestore({ ...found, backup, token: "new", now: Date.now() }),
    );
    const written = plan.steps
      .filter(({ id }) => id.startsWith("restore-secrets"))
      .slice(0, 1)
      .flatMap(({ changes }) => changes);
    return [...describePlan(plan), ...written.map(({ path, note }) => `writes ${path}: ${note}`)];
  },
};
