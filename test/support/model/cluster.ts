import "./seams.ts";
import { Fleet } from "../../../src/cluster/fleet.ts";
import { type Observation, observeCluster } from "../../../src/cluster/observe.ts";
import { type ClusterPlan, type ClusterStep, planCluster } from "../../../src/cluster/plan.ts";
import { presentPlan } from "../../../src/cluster/present.ts";
import { type Problem, problemsOf } from "../../../src/errors.ts";
import type { Variables } from "../../../src/inventory/types.ts";
import { type ModelInventory, sourceOf } from "./inventory.ts";
import { memo } from "./memo.ts";
import { fromParts } from "./parts.ts";
import { Run, type RunOptions } from "./run.ts";
import { enter } from "./stage.ts";
import { World } from "./world.ts";

/** The command line's flags. All but `limit` go to the fleet as they are. */
export interface Flags {
  readonly limit?: string;
  readonly prune?: boolean;
}

export interface ApplyOptions extends RunOptions, Flags {
  /** Puts a fault into the plan, to show that the rules notice it. */
  readonly tamper?: (step: ClusterStep) => ClusterStep;
}

/** An inventory and its hosts. */
export class ModelCluster {
  inventory: ModelInventory;
  readonly world: World;
  /** Those of the last command. */
  warnings: Problem[] = [];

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

  setGroup(group: string, hosts: readonly string[]): void {
    this.inventory = { ...this.inventory, groups: { ...this.inventory.groups, [group]: hosts } };
  }

  /** Sets variables of one host. */
  setOn(host: string, variables: Variables): void {
    const { hostVariables = {} } = this.inventory;
    const own = { ...hostVariables[host], ...variables };
    this.inventory = { ...this.inventory, hostVariables: { ...hostVariables, [host]: own } };
  }

  unset(name: string): void {
    const { [name]: _, ...variables } = this.inventory.variables;
    this.inventory = { ...this.inventory, variables };
  }

  /** The product's own fleet, whose connections lead to the model. */
  async fleet({ limit, ...flags }: Flags = {}): Promise<Fleet> {
    const source = await sourceOf(this.inventory);
    for (const prepare of fromParts("prepare")) await prepare(source);
    const chosen = new Set(limit ? source.match(limit) : source.hosts.map(({ name }) => name));
    for (const { address } of source.targets()) if (!/^[\d.]+$/.test(address)) this.world.host(address);
    this.warnings = [];
    const emit = (event) => void (event.type === "warning" && this.warnings.push(event.problem));
    enter(this.world);
    return new Fleet({ ...flags, source, chosen, forks: 50, emit });
  }

  async observe(flags?: Flags): Promise<Observation> {
    return observeCluster(await this.fleet(flags));
  }

  async plan(flags?: Flags): Promise<ClusterPlan> {
    return planCluster(await this.observe(flags));
  }

  /** Throws a refusal. What stops the run once it has begun is in `failures`. */
  async apply(options: ApplyOptions = {}) {
    const fleet = await this.fleet(options);
    const observation = withSteadyId(await observeCluster(fleet), this.world);
    const plan = planCluster(observation);
    const steps = options.tamper ? plan.steps.map(options.tamper) : plan.steps;
    const outcome = await this.perform(fleet, steps, observation, options);
    outcome.run.rules.checkShown(presentPlan(fleet.source, steps, plan.notes));
    return { plan, ...outcome };
  }

  /** Runs the steps of any command, under the rules. */
  async perform(fleet: Fleet, steps: readonly ClusterStep[], observation?: Observation, options: RunOptions = {}) {
    const run = new Run(this.world, fleet, observation, options);
    const failures: readonly Problem[] = await run.perform(steps).then(() => [], problemsOf);
    this.world.pass(1_000);
    run.rules.breaches.push(...this.world.breaches.splice(0));
    return { run, failures };
  }

  /** Nothing, after an `apply` that has finished. */
  async leftToDo(flags?: Flags): Promise<string[]> {
    const fleet = await this.fleet(flags);
    const observation = await observeCluster(fleet);
    const machines = observation.hosts.map(({ name }) => fleet.connectionTo(name).machine);
    const again = planCluster(observation).steps.map(({ id, reason }) => `${id} is planned again: ${reason}`);
    return [...this.world.staleServices(machines), ...again];
  }
}

/** A new cluster's ID is random, and etcd's IDs follow from it, so a seed would not play the same twice. */
function withSteadyId(observation: Observation, world: World): Observation {
  const isNew = observation.hosts.every(({ facts }) => !facts.record);
  return isNew ? { ...observation, clusterId: `founded-at-${world.now}` } : observation;
}

const build = memo(async (inventory: ModelInventory): Promise<World> => {
  const cluster = new ModelCluster(inventory);
  const { failures } = await cluster.apply();
  if (failures.length > 0) throw new Error(`the cluster could not be built: ${JSON.stringify(failures)}`);
  cluster.world.pass(60_000);
  return cluster.world;
});
