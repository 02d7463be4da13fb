import { once } from "node:events";
import { setImmediate as turn } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { finished, performActions } from "../../../src/engine/action.ts";
import { execute } from "../../../src/engine/executor.ts";
import { waitUntil } from "../../../src/engine/wait.ts";
import { KubekeelError } from "../../../src/errors.ts";
import { graphs, step } from "./support.ts";

const failure = (code = "command-failed") => new KubekeelError({ code, cause: "it broke", fix: "mend it" });

function start(steps, work, options = {}) {
  const events = [];
  const execution = { forks: 50, emit: (event) => events.push(event), ...options };
  const outcome = execute(steps, execution, async (one, control) => work[one.id]?.(control));
  return { outcome, events, idsOf: (type) => events.filter((event) => event.type === type).map(({ id }) => id) };
}

async function untilAborted({ signal }) {
  await once(signal, "abort");
  signal.throwIfAborted();
}

test("each step runs once, after its predecessors, on no more hosts than there are forks", async () => {
  const property = fc.asyncProperty(
    graphs,
    fc.integer({ min: 1, max: 3 }),
    fc.scheduler(),
    async (steps, forks, order) => {
      const [running, done] = [new Set(), []];
      const outcome = execute(steps, { forks, emit: () => undefined }, async (one) => {
        running.add(one);
        expect(done).toEqual(expect.arrayContaining(one.after));
        expect(new Set([...running].map(({ host }) => host)).size).toBeLessThanOrEqual(forks);
        await order.schedule(Promise.resolve());
        running.delete(one);
        done.push(one.id);
      });
      expect(await order.waitFor(outcome)).toMatchObject({ done: steps.length, failed: 0, notRun: 0 });
      expect(done.toSorted()).toEqual(steps.map(({ id }) => id).sort());
    },
  );
  await fc.assert(property, { seed: 1 });
});

test("a slow step holds up only those that wait for it", async () => {
  let release = () => undefined;
  const slow = new Promise((resolve) => {
    release = resolve;
  });
  const steps = [step("slow:a"), step("x:a"), step("y:b", { after: ["x:a"] }), step("z:b", { needs: ["slow:a"] })];
  const { outcome, idsOf } = start(steps, { "slow:a": () => slow });
  await turn();
  expect(idsOf("step-done")).toEqual(["x:a", "y:b"]);
  release();
  expect(await outcome).toMatchObject({ done: 4 });
});

test("the first failure starts nothing more, ends waits, and lets a change under way finish", async () => {
  const steps = [step("bad:a"), step("wait:b"), step("change:c"), step("next:c", { after: ["change:c"] })];
  const work = { "bad:a": () => Promise.reject(failure()), "wait:b": untilAborted, "change:c": () => turn() };
  const { outcome, events, idsOf } = start(steps, work);
  await expect(outcome).rejects.toMatchObject({ problems: [{ code: "command-failed" }] });
  expect(idsOf("step-started")).not.toContain("next:c");
  expect(events.at(-1)).toMatchObject({ type: "finished", done: 1, failed: 1, notRun: 2 });
});

test("failures at once are all reported, and an unexpected one names its host", async () => {
  const work = { "x:a": () => Promise.reject(failure()), "x:b": () => Promise.reject(new TypeError("oops")) };
  await expect(start([step("x:a"), step("x:b")], work).outcome).rejects.toMatchObject({
    problems: [{ code: "command-failed" }, { code: "internal", host: "b" }],
  });
});

test.each([undefined, failure("connection-lost")])(
  "a run that is stopped rejects with the reason: %s",
  async (reason) => {
    const stop = new AbortController();
    const steps = [step("x:a"), step("y:a", { after: ["x:a"] })];
    const { outcome, events } = start(steps, { "x:a": untilAborted }, { signal: stop.signal });
    stop.abort(reason);
    await expect(outcome).rejects.toBe(stop.signal.reason);
    expect(events.at(-1)).toMatchObject({ done: 0, failed: 0, notRun: 2 });
  },
);

test("a run that is stopped beforehand starts nothing", async () => {
  const { outcome, idsOf } = start([step("x:a")], {}, { signal: AbortSignal.abort() });
  await expect(outcome).rejects.toMatchObject({ name: "AbortError" });
  expect(idsOf("step-started")).toEqual([]);
});

test("a step's actions end at one that finds the work done, or when the run stops", async () => {
  const stop = new AbortController();
  const handlers = {
    done: async () => finished,
    stop: async () => stop.abort(),
    never: () => Promise.reject(failure()),
  };
  const perform = (type) => performActions([{ type }, { type: "never" }], handlers, { signal: stop.signal });
  await expect(perform("done")).resolves.toBeUndefined();
  await expect(perform("stop")).rejects.toMatchObject({ name: "AbortError" });
});

test("a wait outlasts a silent server, but not a lost connection or its time", async () => {
  const wait = (seconds, ...answers) => {
    const check = async () => {
      const answer = answers.shift();
      if (answer instanceof Error) throw answer;
      return answer;
    };
    const control = { signal: new AbortController().signal, waitingFor: () => undefined };
    return waitUntil({ seconds, check, failure: () => failure("timed-out") }, control);
  };
  await expect(wait(60, failure("etcd-request-failed"))).resolves.toBeUndefined();
  await expect(wait(60, failure("connection-lost"))).rejects.toMatchObject({ code: "connection-lost" });
  await expect(wait(0, "it", "it")).rejects.toMatchObject({ code: "timed-out" });
});
