import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readPlanFile, writePlanFile } from "../../../src/cli/plan-file.ts";
import { checkSavedPlan } from "../../../src/cluster/saved-plan.ts";
import { problemOf, scratchDir } from "../artifacts/servers.ts";
import { samplePlan, step } from "./samples.ts";

const basis = { prune: false, limit: null, settings: "1e10", hosts: { cp1: "0123", cp2: "4567" } };
const saved = { ...samplePlan(2), basis };

async function fileWith(edit) {
  const path = join(await scratchDir(), "plan.yml");
  await writePlanFile(path, saved);
  await writeFile(path, edit(await readFile(path, "utf8")));
  return path;
}

test.each([
  ["as it was written", (text) => text],
  ["with a BOM and CRLF", (text) => `\ufeff${text.replaceAll("\n", "\r\n")}`],
  ["as JSON", () => JSON.stringify(saved)],
])("a plan is read back %s", async (_, edit) => {
  expect(await readPlanFile(await fileWith(edit))).toEqual(saved);
});

test.each([
  ["only part of one", (text) => text.slice(0, text.length / 2)],
  ["no saved plan", () => "[etcd]\ncp1\n"],
  ["no saved plan", () => ""],
  ["newer kubekeel", (text) => text.replace("format: 1", "format: 2")],
])("a file is refused as %s", async (cause, edit) => {
  const problem = await problemOf(readPlanFile(await fileWith(edit)));
  expect(problem).toMatchObject({ code: "file-unusable", cause: expect.stringContaining(cause) });
});

test("a plan outlives a change of leader", () => {
  const steps = saved.steps.map((one) => ({ ...one, after: [], host: one.clusterWide ? "another" : one.host }));
  expect(checkSavedPlan(saved, { ...saved, steps: steps.toReversed() })).toEqual([]);
});

test.each([
  ["cp2 changed", { basis: { ...basis, hosts: { cp1: "0123", cp2: "ffff" } } }],
  ["cp2 changed", { basis: { ...basis, hosts: { cp1: "0123" } } }],
  ["settings", { basis: { ...basis, settings: "other" } }],
  ["--prune", { basis: { ...basis, prune: true } }],
  ["for other", { cluster: "other" }],
  ["other steps", { steps: [...saved.steps, step("cp1", "etcd", "expel a member")] }],
  ["other steps", { steps: [] }],
])("it is stale with %s", (cause, news) => {
  expect(checkSavedPlan(saved, { ...saved, ...news })).toMatchObject([
    { code: "plan-stale", cause: expect.stringContaining(cause) },
  ]);
});
