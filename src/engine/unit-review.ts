import type { HostState } from "../host/state.ts";
import { unitPath } from "../host/unit-file.ts";
import type { Change } from "./events.ts";
import type { HostAction } from "./host-actions.ts";
import { isOwed } from "./observed-host.ts";
import { describeChanges, type FileReview } from "./wanted-files.ts";

export interface UnitReview {
  /** `update` changes files, or enables the unit, with no restart. */
  readonly need: "start" | "restart" | "update";
  readonly reason: string;
  readonly changes: readonly Change[];
  /** Writing the files. */
  readonly prepare: readonly HostAction[];
  /** Starting, restarting or enabling, without waiting. */
  readonly act: readonly HostAction[];
}

/**
 * What a systemd service needs, if anything. `earlier` are the reviews of the steps that go before it on this host,
 * which may leave it a restart to do. `because` is a reason to restart that no file gives.
 */
export function reviewUnit(
  host: HostState,
  unit: string,
  own: FileReview,
  earlier: readonly Pick<FileReview, "owes" | "changes">[] = [],
  because = "",
): UnitReview | undefined {
  const { activity = "stopped", enabled = false } = host.units.get(unit) ?? {};
  const stale = because || whyRestart(host, unit, [own, ...earlier]);
  const files = { changes: own.changes, prepare: own.actions };

  if (activity !== "active") {
    const reason = host.facts.ownFiles.has(unitPath(unit)) ? "it is not running" : "it is new";
    return { need: "start", reason, ...files, act: [{ type: stale ? "restart-unit" : "start-unit", unit }] };
  }
  if (stale) return { need: "restart", reason: stale, ...files, act: [{ type: "restart-unit", unit }] };
  if (own.changes.length === 0 && enabled) return undefined;
  const reason = describeChanges(own.changes) || "it would not start at boot";
  return { need: "update", reason, ...files, act: enabled ? [] : [{ type: "enable-unit", unit }] };
}

export function whyRestart(
  host: HostState,
  service: string,
  reviews: readonly Pick<FileReview, "owes" | "changes">[],
): string | undefined {
  const cause = reviews.find(({ owes }) => owes.includes(service));
  if (cause) return describeChanges(cause.changes);
  return isOwed(host, service) ? "an earlier run changed its files and did not get to restart it" : undefined;
}

/** Waits for the unit and for whatever else shows it healthy, and only then forgets the restart that was owed. */
export function settling<A>(unit: string, ...checks: readonly A[]): readonly (A | HostAction)[] {
  return [{ type: "await-unit", unit }, ...checks, { type: "settle", services: [unit] }];
}
