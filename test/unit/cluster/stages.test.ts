import { expect, test, vi } from "vitest";
import { runStages } from "../../../src/operations/stages.ts";

vi.mock("../../../src/cluster/run.ts", () => ({
  runSteps: async (_fleet, _command, steps) => ({ done: steps.length, failed: 0, notRun: 0, durationMs: 10 }),
}));

const step = (id) => ({ id, host: "a", service: "etcd", summary: id, reason: "", impact: "none", actions: [] });

function run(stages, confirm = () => true) {
  const shown = [];
  const emit = (event) => event.type === "planned" && shown.push(event.plan.later);
  const source = { name: "prod", secrets: () => [] };
  const fleet = { source, emit, signal: new AbortController().signal, downloads: { env: {} } };
  return { shown, outcome: runStages(fleet, "restore", { confirm }, async () => stages.shift()) };
}

test("stages run until nothing is left for later, and only the first is confirmed", async () => {
  const confirm = vi.fn(() => true);
  const stages = [{ steps: [step("stop")], later: ["Start."] }, { steps: [step("start"), step("check")] }];
  const { shown, outcome } = run(stages, confirm);
  expect(await outcome).toEqual({ done: 3, failed: 0, notRun: 0, durationMs: 20 });
  expect(shown).toEqual([["Start."], []]);
  expect(confirm).toHaveBeenCalledOnce();
});

test("a stage that is planned again as it was ends the command", async () => {
  const stage = { steps: [step("stop")], later: ["Start."] };
  const { shown, outcome } = run([stage, stage, stage]);
  await expect(outcome).rejects.toMatchObject({ code: "no-progress" });
  expect(shown).toHaveLength(1);
});

test("an empty first stage does not let the later ones run unconfirmed", async () => {
  const { outcome } = run([{ steps: [], later: ["Start."] }, { steps: [step("start")] }]);
  await expect(outcome).rejects.toMatchObject({ code: "no-progress" });
});
