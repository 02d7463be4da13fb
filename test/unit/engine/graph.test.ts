import fc from "fast-check";
import { expect, test } from "vitest";
import { limitSteps, orderSteps } from "../../../src/engine/graph.ts";
import { idsOf, inWaves, predecessorsOf } from "../../../src/engine/step.ts";
import { graphs, step } from "./support.ts";

function ancestorsIn(steps) {
  const ancestors = new Map();
  for (const one of steps)
    ancestors.set(
      one.id,
      predecessorsOf(one).flatMap((id) => [id, ...ancestors.get(id)]),
    );
  return ancestors;
}

test("every step comes after those that it waits for", () => {
  const property = fc.property(graphs, (steps) => {
    const ids = idsOf(orderSteps(steps.toReversed()));
    expect(ids).toHaveLength(steps.length);
    for (const { id, after } of steps)
      for (const other of after) expect(ids.indexOf(other)).toBeLessThan(ids.indexOf(id));
  });
  fc.assert(property, { seed: 1 });
});

test("a step that is not planned is not waited for", () => {
  expect(orderSteps([step("x:a", { needs: ["y:a"], after: ["z:a"] })]).flatMap(predecessorsOf)).toEqual([]);
});

test("a cycle or a shared ID is caught before anything runs", () => {
  expect(() => orderSteps([step("x:a", { after: ["y:a"] }), step("y:a", { needs: ["x:a"] })])).toThrow(/itself/);
  expect(() => orderSteps([step("x:a"), step("x:a")])).toThrow(/share/);
});

test("a limit keeps the order that ran through the hosts left out", () => {
  const property = fc.property(graphs, (steps) => {
    const kept = limitSteps(steps, (host) => host !== "b");
    expect(idsOf(kept)).toEqual(idsOf(steps.filter(({ host }) => host !== "b")));
    const [before, after] = [ancestorsIn(steps), ancestorsIn(kept)];
    for (const { id } of kept)
      expect(new Set(after.get(id))).toEqual(new Set(before.get(id).filter((one) => after.has(one))));
  });
  fc.assert(property, { seed: 1 });
});

test("a limit keeps steps for the whole cluster, and refuses to drop a needed one", () => {
  const limit = (first) => limitSteps([first, step("y:a", { needs: ["x:b"] })], (host) => host === "a");
  expect(idsOf(limit(step("x:b", { clusterWide: true })))).toEqual(["x:b", "y:a"]);
  expect(() => limit(step("x:b"))).toThrow(
    expect.objectContaining({ problems: [expect.objectContaining({ code: "limit-too-narrow", host: "b" })] }),
  );
});

test("a wave waits for the end of every chain before it, past empty waves", () => {
  const steps = inWaves([[[step("x:a"), step("y:a")], [step("x:b")]], [[]], [], [[step("x:c")]]]);
  expect(steps.map(({ after }) => after)).toEqual([[], ["x:a"], [], ["y:a", "x:b"]]);
});
