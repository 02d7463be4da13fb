import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { describe, rounds, row } from "./measure.ts";

const situations = { blank: "blank hosts", converged: "nothing to do", upgrade: "an upgrade" };

/** The model needs Vitest's mocks, so each run is a process of that. */
export async function benchPlanning(): Promise<void> {
  const vitest = join(import.meta.dirname, "../node_modules/vitest/vitest.mjs");
  console.log("Planning Kubernetes on 5,000 simulated hosts (target: under 3 s and 500 MB)");
  for (const [situation, label] of Object.entries(situations)) {
    const runs = Array.from({ length: rounds }, () => {
      const env = { ...process.env, SITUATION: situation };
      const { stdout, stderr } = spawnSync(process.execPath, [vitest, "run", "--project=bench"], {
        env,
        encoding: "utf8",
      });
      const figures = /^\{"seconds".*/m.exec(stdout)?.[0];
      if (!figures) throw new Error(stdout + stderr);
      return JSON.parse(figures);
    });
    const of = (name: string): number[] => runs.map((run) => run[name]);
    row(label, `${describe(of("seconds"), "s", 2)}, ${describe(of("megabytes"), "MB", 0)}, ${runs[0].steps} steps`);
  }
}
