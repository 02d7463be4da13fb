// A plan that was reviewed is never replayed: `apply` plans anew, and goes ahead only if it comes to the same.

import { createHash } from "node:crypto";
import type { Plan, PlanStep } from "../engine/events.ts";
import { listHosts, type Problem } from "../errors.ts";
import type { HostState } from "../host/state.ts";
import { mask } from "./mask.ts";
import type { Observation } from "./observe.ts";

/** A plan with what it was made from. It holds no secret. */
export interface SavedPlan extends Plan {
  readonly basis: {
    readonly prune: boolean;
    readonly limit: string | null;
    /** A digest of the cluster as the inventory describes it. */
    readonly settings: string;
    /** By host: a digest of its services' states, and of the sizes and times of their files. */
    readonly hosts: Readonly<Record<string, string>>;
  };
}

export function basisOf(
  { spec, hosts }: Pick<Observation, "spec" | "hosts">,
  secrets: readonly string[],
  { prune = false, limit }: { readonly prune?: boolean; readonly limit?: string },
): SavedPlan["basis"] {
  // Warnings name files, whose paths differ between checkouts. Secrets are masked, so that none can be guessed from this.
  const settings = digestOf(mask({ diff: JSON.stringify({ ...spec, warnings: [] }, null, 1) }, secrets));
  return {
    prune,
    limit: limit ?? null,
    settings,
    hosts: Object.fromEntries(hosts.map((one) => [one.name, stateOf(one)])),
  };
}

function stateOf({ facts, files, stats, links, units, filledStores }: HostState): string {
  const lasting = [...files.keys()].filter((path) => !/^\/(proc|sys|run)\//.test(path));
  const rows = [
    ...lasting.map((path) => [path, stats.get(path)]),
    ...links,
    ...units,
    ...filledStores,
    ...facts.marks.keys(),
  ];
  return digestOf([facts.record?.cluster.id, rows.map((row) => JSON.stringify(row)).sort()]);
}

function digestOf(value: unknown): string {
  return createHash("sha256").update(JSON.stringify(value)).digest("hex").slice(0, 32);
}

/** Why `present` is not the plan that was reviewed. Pure. */
export function checkSavedPlan(saved: SavedPlan, present: SavedPlan): readonly Problem[] {
  const stale = (cause: string, details?: readonly string[]): readonly Problem[] => [
    { code: "plan-stale", cause, fix: "make a new plan with `kubekeel plan --out`, and review that", details },
  ];
  const [before, now] = [saved.basis, present.basis];
  if (saved.cluster !== present.cluster)
    return stale(`the plan is for ${saved.cluster}, and the inventory for ${present.cluster}`);
  if (before.prune !== now.prune || before.limit !== now.limit)
    return stale("the plan was made with another --prune or --limit");
  const changed = Object.keys({ ...before.hosts, ...now.hosts }).filter(
    (host) => before.hosts[host] !== now.hosts[host],
  );
  if (changed.length > 0) return stale(`${listHosts(changed)} changed since the plan was made`);
  if (before.settings !== now.settings)
    return stale("the inventory's settings are not those that the plan was made from");

  const lacking = (one: Plan, other: Plan, sign: string): readonly string[] => {
    const known = new Set(other.steps.map(essenceOf));
    return one.steps
      .filter((step) => !known.has(essenceOf(step)))
      .map(({ host, summary }) => `${sign} ${host}: ${summary}`);
  };
  const differences = [...lacking(saved, present, "-"), ...lacking(present, saved, "+")];
  return differences.length > 0 ? stale("the cluster needs other steps than the plan has", differences) : [];
}

/** The order of the steps, and where a step for the whole cluster runs, follow etcd's leader. A new cluster's ID is random. */
function essenceOf({ host, clusterWide, summary, impact, outage, changes }: PlanStep): string {
  const files = changes.map(({ path, kind, diff }) => [path, kind, kind === "create" ? null : (diff ?? null)]);
  return JSON.stringify([clusterWide || host, summary, impact, outage, files]);
}
