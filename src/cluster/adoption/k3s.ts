import { cannotAdopt } from "../../engine/legacy.ts";
import { type Reader, readInRounds } from "../../engine/recognition.ts";
import { refuseIfAny } from "../../errors.ts";
import { joinLegacies } from "../../k3s/inherit/cluster.ts";
import { type NodeLegacy, readNodeLegacy } from "../../k3s/inherit/legacy.ts";
import { checkAdoptable, planTakeover } from "../../k3s/inherit/plan.ts";
import { meantFiles } from "../../k3s/inherit/rewrite.ts";
import { k3sSituationOf } from "../plan-k3s.ts";
import type { Part } from "./part.ts";

export const k3sAdoption: Part = {
  async read({ fleet, hosts }) {
    if (fleet.source.distribution !== "k3s") return new Map();
    const cause = "it is in the group `etcd`, and kubekeel would give k3s certificates of its own for that etcd";
    const fix = "take the group out of the inventory, which makes that etcd an outside datastore";
    refuseIfAny(hosts.filter(({ record }) => !record.layout.k3s).map(({ name }) => cannotAdopt(name, cause, fix)));

    const nodes = await fleet.each(hosts, async ({ name, facts, found, record: { layout } }) => {
      const running = found?.running.k3s.find(({ unit }) => unit === layout.k3s?.unit);
      const { k3s } = layout;
      if (!running || !k3s) return [];
      const read = (reader: Reader): NodeLegacy => readNodeLegacy(reader, running, k3s);
      const { result } = await readInRounds(fleet.connectionTo(name), facts, read, { signal: fleet.signal });
      return [[name, result] as const];
    });
    return joinLegacies(new Map(nodes.flat()));
  },

  files({ k3s }) {
    if (!k3s) return [];
    const { review } = k3s;
    return [...review.servers, ...review.agents].map((node) => ({ host: node.host, ...meantFiles(review, node) }));
  },

  steps(observation) {
    const situation = k3sSituationOf(observation);
    if (!situation) return [];
    refuseIfAny(checkAdoptable(situation));
    return planTakeover(situation);
  },
};
