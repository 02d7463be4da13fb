import { expect, test } from "vitest";
import { performActions } from "../../../src/engine/action.ts";
import { KubekeelError } from "../../../src/errors.ts";

const note = (name) => ({ type: "note", name });
const fail = (code, cause) => ({ type: "fail", code, cause });
const onFailure = (...actions) => ({ type: "on-failure", actions, outcome: "it was put back" });

async function perform(...actions) {
  const run = new AbortController();
  const done = [];
  const handlers = {
    note: ({ name }) => done.push(name),
    stop: () => run.abort(),
    fail({ code, cause }) {
      throw new KubekeelError({ code, cause, fix: "" });
    },
  };
  const error = await performActions(actions, handlers, { signal: run.signal }).catch((thrown) => thrown);
  return { done, ending: error?.problems?.map(({ cause }) => cause) ?? error?.name };
}

test("a contingency is not used while all goes well", async () => {
  expect(await perform(onFailure(note("back")), note("on"))).toEqual({ done: ["on"], ending: undefined });
});

test("a service that fails after it is put back, and the step still fails", async () => {
  expect(await perform(onFailure(note("back")), fail("service-failed", "it crashes"), note("on"))).toEqual({
    done: ["back"],
    ending: ["it crashes; it was put back"],
  });
});

test("a contingency that fails is reported beside the failure", async () => {
  const { ending } = await perform(onFailure(fail("upgrade-refused", "too late")), fail("service-failed", "crash"));
  expect(ending).toEqual(["crash", "too late"]);
});

test("a lost connection puts nothing back", async () => {
  expect(await perform(onFailure(note("back")), fail("connection-lost", "gone"))).toEqual({
    done: [],
    ending: ["gone"],
  });
});

test("a stop is heeded before the contingency, and not after it", async () => {
  expect(await perform({ type: "stop" }, onFailure(), note("on"))).toEqual({ done: [], ending: "AbortError" });
  const late = await perform(onFailure(note("back")), { type: "stop" }, note("on"), fail("service-failed", "crash"));
  expect(late.done).toEqual(["on", "back"]);
});
