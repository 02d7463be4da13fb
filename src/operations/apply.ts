import { defaultCacheDir } from "../artifacts/cache-dir.ts";
import { openStore } from "../artifacts/store.ts";
import { runSteps } from "../cluster/run.ts";
import type { RunSummary } from "../engine/events.ts";
import { refuseIfAny } from "../errors.ts";
import type { ApplyOptions } from "./options.ts";
import { observeAndPlan } from "./plan.ts";
import { confirmAndRun, lockHolder, withFleet } from "./session.ts";

/**
 * Makes the hosts match the inventory. The plan that is shown and confirmed is the one that runs. If a worker does not
 * answer, all else is done before the call fails with `host-unreachable`.
 */
export function apply(options: ApplyOptions): Promise<RunSummary> {
  const { env = {}, mirror } = options;
  return withFleet(options, async (fleet) => {
    const { spec, unreachable, steps, shown } = await observeAndPlan(fleet, lockHolder("apply"));
    const store = openStore({
      cacheDir: options.cacheDir ?? defaultCacheDir(env),
      ...fleet.downloads,
      rewrites: spec.downloadRewrites,
      signal: fleet.signal,
      onProgress: (progress) => fleet.emit({ type: "download", ...progress }),
    });
    const summary = await confirmAndRun(fleet, shown, options, () =>
      runSteps(fleet, "apply", steps, { store, hasMirror: mirror !== undefined }),
    );
    refuseIfAny(unreachable);
    return summary;
  });
}
