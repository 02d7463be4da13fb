import { type ClusterPlan, type ClusterStep, planCluster } from "../../../src/cluster/plan.ts";
import { presentPlan } from "../../../src/cluster/present.ts";
import { type Problem, problemsOf } from "../../../src/errors.ts";
import type { Variables } from "../../../src/inventory/types.ts";
import { type ModelInventory, sourceOf } from "./inventory.ts";
import { memo } from "./memo.ts";
import { observe } from "./observe.ts";
import { Run, type RunOptions } from "./run.ts";
import { World } from "./world.ts";

export interface ApplyOptions extends RunOptions {
  readonly limit?: string;
  /** Puts a fault into the plan, to show that the rules notice it. */
  readonly tamper?: (step: ClusterStep) => ClusterStep;
}

/** An inventory and its hosts. */
export class ModelCluster {
  inventory: ModelInventory;
  readonly world: World;

  constructor(inventory: ModelInventory, world = new World()) {
    this.inventory = inventory;
    this.world = world;
  }

  /** Each inventory is built once, and its hosts are copied. */
  static async built(inventory: ModelInventory): Promise<ModelCluster> {
    return new ModelCluster(inventory, (await build(inventory)).copy());
  }

  set(variables: Variables): void {
    this.inventory = { ...this.inventory, variables: { ...this.inventory.variables, ...variables } };
  }

  unset(name: string): void {
    const { [name]: _, ...variables } = this.inventory.variables;
    this.inventory = { ...this.inventory, variables };
  }

  async observe(limit?: string) {
    return observe(this.world, await sourceOf(this.inventory), limit);
  }

  async plan(limit?: string): Promise<ClusterPlan> {
    return planCluster(await this.observe(limit));
  }

  /** Throws a refusal. What stops the run once it has begun is in `failures`. */
  async apply({ limit, tamper = (step) => step, ...options }: ApplyOptions = {}) {
    const observation = await this.observe(limit);
    const plan = planCluster(observation);
    const steps = plan.steps.map(tamper);
    const run = new Run(this.world, observation, options);
    const failures: readonly Problem[] = await run.perform(steps).then(() => [], problemsOf);
    run.rules.checkShown(presentPlan(await sourceOf(this.inventory), steps, plan.notes));
    this.world.settle();
    return { plan, run, failures };
  }

  /** Nothing, after an `apply` that has finished. */
  async leftToDo(): Promise<string[]> {
    const { steps } = await this.plan();
    return [...this.world.staleServices(), ...steps.map(({ id, reason }) => `${id} is planned again: ${reason}`)];
  }
}

const build = memo(async (inventory: ModelInventory): Promise<World> => {
  const cluster = new ModelCluster(inventory);
  const { failures } = await cluster.apply();
  if (failures.length > 0) throw new Error(`the cluster could not be built: ${JSON.stringify(failures)}`);
  return cluster.world;
});
