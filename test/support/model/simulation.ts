import { KubekeelError } from "../../../src/errors.ts";
import { type ApplyOptions, ModelCluster } from "./cluster.ts";
import type { ModelInventory } from "./inventory.ts";
import { mishaps } from "./mishaps.ts";
import { fromParts } from "./parts.ts";

const members = ["a", "b", "c"];
const kubernetes = { etcd: members, kube_control_plane: members, kube_node: ["d", "e"] };

const inventories: readonly ModelInventory[] = [
  { groups: { etcd: members, etcd_clients: ["d"] }, variables: { etcd_events_cluster_enabled: true } },
  { groups: { etcd: [...members, "d", "e"] }, variables: {} },
  {
    groups: kubernetes,
    variables: { kube_network_plugin: "bridge", kube_token_auth: true, kube_encrypt_secret_data: true },
  },
  {
    groups: { etcd: ["x", "y", "z"], kube_control_plane: ["a", "b"], kube_node: ["b", "d"] },
    variables: { kube_network_plugin: "calico", calico_datastore: "etcd", kube_version: "1.30.14" },
  },
];

/** mulberry32 */
function randomFrom(seed: number): (below: number) => number {
  let state = Math.imul(seed, 0x9e3779b9);
  return (below) => {
    state += 0x6d2b79f5;
    let bits = Math.imul(state ^ (state >>> 15), state | 1);
    bits ^= bits + Math.imul(bits ^ (bits >>> 7), bits | 61);
    return ((bits ^ (bits >>> 14)) >>> 0) % below;
  };
}

/**
 * A cluster, new or running, meets mishaps and runs that are killed. No run may break a rule, and a last one must leave
 * nothing to do. Gives what happened, and the faults.
 */
export async function simulate(seed: number, tamper?: ApplyOptions["tamper"]) {
  const random = randomFrom(seed);
  const pick = <T>(items: readonly T[]): T => items[random(items.length)];
  const inventory = pick(inventories);
  const isNew = random(20) === 0;
  const cluster = isNew ? new ModelCluster(inventory) : await ModelCluster.built(inventory);
  const story = [`${isNew ? "new" : "running"} ${JSON.stringify(inventory)}`];
  const faults: string[] = [];

  const apply = async (actionsUntilKill: number) => {
    let left = actionsUntilKill;
    let killed = "";
    const killsAfter = (action, { id }) => {
      if (left-- === 0) killed = ` killed in ${id} at ${action}`;
      return killed !== "";
    };
    const { run, failures } = await cluster.apply({ killsAfter, delay: () => random(12), tamper });
    story.push(`apply${killed}`);
    faults.push(...run.rules.breaches);
    for (const { code, cause } of failures) if (code !== "cancelled") faults.push(`the run failed: ${code}: ${cause}`);
  };

  try {
    for (let round = 1 + random(2); round > 0; round--) {
      for (let count = 1 + random(3); count > 0; count--)
        story.push(...pick([...mishaps, ...fromParts("mishaps").flat()])(cluster, pick));
      cluster.world.settle();
      await apply(random(isNew ? 250 : 45));
    }
    await apply(Number.POSITIVE_INFINITY);
    faults.push(...(await cluster.leftToDo()));
  } catch (error) {
    faults.push(error instanceof KubekeelError ? `refused: ${error.code}: ${error.message}` : error.stack);
  }
  return { story, faults };
}
