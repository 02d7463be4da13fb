import { expect, test } from "vitest";
import { refusalsOf, specOf } from "./support.ts";

test("how a run goes is no default that hosts remember", async () => {
  const { rollout, remembered } = await specOf({});
  expect(rollout).toEqual({ drains: true, drain: { timeoutSeconds: 360 } });
  expect(Object.keys(remembered.defaults).filter((name) => /^(serial|drain_)/.test(name))).toEqual([]);
});

test.each([
  [{ serial: 3 }, { batch: { hosts: 3 } }],
  [{ serial: "20%" }, { batch: { percent: 20 } }],
  [{ drain_nodes: "no" }, { drains: false }],
  [{ drain_timeout: "1m30s" }, { drain: { timeoutSeconds: 90 } }],
  [{ drain_grace_period: -1 }, { drain: { graceSeconds: undefined } }],
  [{ drain_grace_period: 0 }, { drain: { graceSeconds: 1 } }],
  [{ drain_pod_selector: "tier in (web),app!=db" }, { drain: { podSelector: "tier in (web),app!=db" } }],
])("%j gives %j", async (variables, rollout) => {
  expect((await specOf(variables)).rollout).toMatchObject(rollout);
});

test.each([{ serial: 0 }, { serial: "101%" }, { serial: [1, 5] }, { drain_timeout: "0s" }, { drain_timeout: 360 }])(
  "%j is refused",
  async (variables) => {
    expect(await refusalsOf(variables)).toMatchObject([{ code: "setting-invalid" }]);
  },
);
