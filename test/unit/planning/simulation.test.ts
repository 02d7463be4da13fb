import "../../support/model/shortcuts.ts";
import { expect, test } from "vitest";
import { simulate } from "../../support/model/simulation.ts";

// SEEDS=17 plays one seed again; SEEDS=1-5000 hunts.
const [first, last = first] = (process.env.SEEDS ?? "1-120").split("-").map(Number);

test(`no run breaks a rule, for the seeds ${first} to ${last}`, { timeout: 0 }, async () => {
  const failures = [];
  for (let seed = first; seed <= last; seed++) {
    const { story, faults } = await simulate(seed);
    if (faults.length > 0)
      failures.push([`seed ${seed}`, ...story, ...faults.map((one) => `FAULT ${one}`)].join("\n  "));
  }
  expect(failures.join("\n")).toBe("");
});

const without =
  (...types) =>
  (step) => ({ ...step, actions: step.actions.filter(({ type }) => !types.includes(type)) });
const unordered = (kind) => (step) => ({ ...step, after: step.after.filter((id) => !id.startsWith(kind)) });
const forgetful = (step) => ({ ...step, actions: step.actions.map((action) => ({ ...action, owes: [] })) });
const telling = (step) => ({
  ...step,
  reason: step.actions.flatMap(({ files = [] }) => files.map(({ content }) => content)).join(),
});
const generous = (step) => {
  const files = [{ path: "/etc/kubernetes/pki/ca.key", kind: "secret", content: "key" }];
  return step.id === "record:d" ? { ...step, actions: [{ type: "write-files", files }] } : step;
};

test.each([
  ["a CA's key for a worker", generous, /^d got/],
  ["its files in its reasons", telling, /shows the secret/],
  ["no snapshot", without("snapshot"), /before a snapshot/],
  ["no hand-over", without("hand-over"), /as the leader/],
  ["voters at once", (step) => without("check-quorum")(unordered("restart-etcd")(step)), /^etcd.* was down/],
  [
    "API servers at once",
    (step) => without("check-api-servers")(unordered("restart-")(step)),
    /^kube-apiserver.* was down/,
  ],
  ["no note of the restarts owed", forgetful, /runs an old/],
  ["restarts never struck off", without("settle"), /is planned again/],
])("it notices a plan with %s", async (_, tamper, expected) => {
  for (let seed = 1; seed <= 200; seed++) {
    if ((await simulate(seed, tamper)).faults.some((fault) => expected.test(fault))) return;
  }
  expect.unreachable("no seed showed the fault");
});
