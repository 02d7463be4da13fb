import { placeAfter, type Step, stepId } from "../../engine/step.ts";
import { inTurns } from "../../engine/turns.ts";
import { KubekeelError, listHosts, type Problem } from "../../errors.ts";
import type { DrainAction } from "../actions/drain.ts";
import type { NodeRemovalAction } from "../actions/node-removal.ts";
import { isOwnNode } from "../node-object.ts";
import { isSilent, type NodeObject } from "../objects.ts";
import { type Draining, drainStep, type NamedNode } from "./drain.ts";

// The Nodes that the inventory no longer has. All of this goes through the API, so it serves every distribution.

export interface Stray {
  readonly name: string;
  /** Its host, if that answered and its record shows it to be this node. */
  readonly host?: string;
  /** Undefined while the API does not answer. */
  readonly found?: NodeObject;
}

export interface Strays {
  /** Those that `--prune` removes. */
  readonly own: readonly Stray[];
  /** Those that something else added, such as an autoscaler or `kubeadm join`. They are never removed. */
  readonly foreign: readonly string[];
  /** How many nodes the inventory has. */
  readonly staying: number;
}

export interface NodeCensus {
  readonly found: ReadonlyMap<string, NodeObject> | undefined;
  /** Every node of the inventory, whether or not it answered. */
  readonly listed: readonly { readonly name: string }[];
  /** The hosts that answered, and hold a node which the inventory no longer gives them. */
  readonly leavers: readonly NamedNode[];
  /** Whether kubekeel set the Node up. Default: it bears kubekeel's annotation. */
  readonly isOwn?: (node: NodeObject) => boolean;
}

export function findStrays({ found, listed, leavers, isOwn = isOwnNode }: NodeCensus): Strays {
  const wanted = new Set(listed.map(({ name }) => name));
  const reached = leavers.filter(({ name }) => !wanted.has(name) && (found?.has(name) ?? true));
  const accounted = new Set([...wanted, ...reached.map(({ name }) => name)]);
  // While a silent host's name is unknown, any Node may be its.
  const others = wanted.has("") ? [] : [...(found ?? [])].filter(([name]) => !accounted.has(name));
  return {
    own: [
      ...reached.map(({ name, host }) => ({ name, host, found: found?.get(name) })),
      ...others.filter(([, node]) => isOwn(node)).map(([name, node]) => ({ name, found: node })),
    ],
    foreign: others.filter(([, node]) => !isOwn(node)).map(([name]) => name),
    staying: listed.length,
  };
}

/** An inventory that lacks one of its files looks just like one that drops most nodes. Dead ones do not count. */
export function straysToPrune({ own, staying }: Strays): readonly Stray[] {
  const running = own.filter(({ found }) => !isSilent(found)).map(({ name }) => name);
  if (running.length <= staying) return own;
  throw new KubekeelError({
    code: "removes-majority",
    cause: `the inventory leaves out ${running.length} running nodes and keeps only ${staying}: ${listHosts(running)}`,
    fix: "check that the inventory is whole; to shrink this far, remove at most half of the nodes in each run",
  });
}

/** Where the hosts of kubekeel's own strays were last heard from. */
export function tracesInNodes(census: NodeCensus): readonly { readonly name: string; readonly address: string }[] {
  return findStrays(census).own.flatMap(({ name, found }) => {
    const address = found?.status?.addresses?.find(({ type }) => type === "InternalIP")?.address;
    return address ? [{ name, address }] : [];
  });
}

export function warnOfStrayNodes({ own, foreign }: Strays, prune: boolean): readonly Problem[] {
  const warning = (names: readonly string[], cause: string, fix: string): readonly Problem[] =>
    names.length > 0 ? [{ code: "left-inventory", cause: `${cause}: ${listHosts(names)}`, fix }] : [];
  return [
    ...(prune
      ? []
      : warning(
          own.map(({ name }) => name),
          "the cluster has nodes that have left the inventory",
          "apply with --prune to drain and remove them, or put them back",
        )),
    ...warning(
      foreign,
      "the cluster has nodes that kubekeel did not add, and leaves alone even with --prune",
      "to be rid of them, drain and delete them with kubectl",
    ),
  ];
}

export interface Departure extends Draining {
  /** The host that speaks to the API. */
  readonly via: string;
  /** The steps that the drains wait for, such as those that bring up other nodes. */
  readonly after: readonly string[];
  /** The steps that each Node's deletion waits for besides its drain: while it exists, the next run finds the rest. */
  readonly beforeDeletion: (stray: Stray) => readonly string[];
}

export function drainIdOf({ host, name }: Stray): string {
  return stepId("drain", host ?? name);
}

/** Cordons them all, so that no pod moves from one to another; drains them in turns; and deletes their Nodes. */
export function planDepartures(
  departure: Departure,
  strays: readonly Stray[],
): readonly Step<DrainAction | NodeRemovalAction>[] {
  if (strays.length === 0) return [];
  const { api, via, after, beforeDeletion } = departure;
  // A pod that a selector spared would be killed with its host.
  const rollout = { ...departure.rollout, drain: { ...departure.rollout.drain, podSelector: undefined } };
  const reason = "it has left the inventory";
  const shared = { host: via, service: "node", reason, clusterWide: true } as const;
  const cordon: Step<DrainAction> = {
    ...shared,
    id: "cordon-leavers",
    summary: `cordon ${listHosts(strays.map(({ name }) => name))}`,
    reason: "no pod should move to a node that is leaving",
    impact: "none",
    after,
    actions: strays.map(({ name }) => ({ type: "cordon", api, node: name })),
  };
  const drains = strays.map((stray): Step<DrainAction | NodeRemovalAction> => {
    const { host, name, found } = stray;
    if (host !== undefined)
      return drainStep({ api, rollout }, { host, name }, reason, { kubeletIsGone: isSilent(found) });
    return {
      ...shared,
      id: drainIdOf(stray),
      summary: `drain ${name}, whose host does not answer`,
      impact: "restart",
      actions: [{ type: "drain-unreached", api, node: name, ...rollout.drain }],
    };
  });
  const deletions = strays.map(
    (stray): Step<NodeRemovalAction> => ({
      ...shared,
      id: stepId("delete-node", stray.host ?? stray.name),
      summary: `delete the Node ${stray.name}`,
      impact: "destructive",
      needs: [drainIdOf(stray)],
      after: beforeDeletion(stray),
      changes: [{ path: `Node ${stray.name}`, kind: "delete" }],
      actions: [{ type: "delete-node", api, node: stray.name }],
    }),
  );
  const turns = inTurns({ controlPlane: [], workers: drains.map((step) => [step]) }, rollout.batch);
  const first = strays.length > 1 ? [cordon] : [];
  return [...first, ...turns.map((step) => placeAfter(step, [...after, cordon.id])), ...deletions];
}
