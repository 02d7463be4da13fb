import { expect, test } from "vitest";
import { RunState } from "../../../src/cli/progress/state.ts";
import { renderSummary } from "../../../src/cli/render/summary.ts";
import { viewOf } from "../../../src/cli/render/view.ts";
import { step } from "./samples.ts";

test("the critical path goes through the step that was waited for longest", () => {
  const runs = [
    ["quick", [], 1000, 1000],
    ["slow", [], 3000, 3000],
    ["aside", ["quick"], 3500, 2500],
    ["last", ["quick", "slow"], 5000, 2000],
  ];
  const state = new RunState();
  state.update(
    { type: "planned", plan: { steps: runs.map(([id, after]) => step("h", "etcd", id, { id, after })) } },
    0,
  );
  for (const [id, , now, durationMs] of runs)
    state.update({ type: "step-done", id, host: "h", summary: id, durationMs }, now);
  const summary = (verbose) =>
    renderSummary({ done: 4, failed: 0, notRun: 0, durationMs: 5000 }, state, viewOf({ colour: false, verbose })).join(
      "\n",
    );
  expect(summary(true)).toMatch(/Critical path:\n +3\.0 s +h +slow\n +2\.0 s +h +last$/);
  expect(summary(false)).not.toContain("Critical");
});
