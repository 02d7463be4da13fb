import { beforeEach, expect, test, vi } from "vitest";
import { settledHealth } from "../../../src/etcd/settled-health.ts";

let now = 0;
vi.mock("node:timers/promises", () => ({
  async setTimeout(ms) {
    now += ms;
  },
}));
vi.spyOn(performance, "now").mockImplementation(() => now);
beforeEach(() => {
  now = 0;
});

const listed = ["a", "b", "c"].map((id) => ({ id, isLearner: false }));
const gone = () => ({ fault: "it is not running" });
const following =
  (leader: string, fault?: string) =>
  (memberId: string): object => ({ status: { header: { memberId }, leader }, members: listed, fault });
const leaderless = following("0", "it has no leader");

/** Each member gives its answers in order, and repeats the last. */
async function settle(script: Record<string, ((id: string) => object)[]>, electionTimeout = "5000") {
  const members = Object.keys(script).map((id) => ({ id, tuning: { ETCD_ELECTION_TIMEOUT: electionTimeout } }));
  const asked = { a: 0, b: 0, c: 0 };
  const health = await settledHealth(members, async ({ id }) => (script[id][asked[id]++] ?? script[id].at(-1))(id));
  return { faults: [...health.values()].map(({ fault }) => fault), asked };
}

test("the survivors of a leader are healthy once they have elected another", async () => {
  const survivor = [following("a", "no answer"), leaderless, leaderless, following("b")];
  expect(await settle({ a: [gone], b: survivor, c: survivor })).toEqual({
    faults: ["it is not running", undefined, undefined],
    asked: { a: 1, b: 4, c: 4 },
  });
});

test("one that answered just before the election ended is asked again", async () => {
  const { faults } = await settle({ a: [gone], b: [following("b")], c: [leaderless, following("b")] });
  expect(faults).toEqual(["it is not running", undefined, undefined]);
});

test.each([
  ["a healthy cluster", { a: [following("a")], b: [following("a")], c: [following("a")] }],
  ["a member that is cut off", { a: [following("a")], b: [following("a")], c: [leaderless] }],
  ["a minority", { a: [gone], b: [gone], c: [leaderless] }],
  ["an alarm", { a: [following("a", "NOSPACE")], b: [following("a", "NOSPACE")], c: [gone] }],
])("%s is not waited for", async (_, script) => {
  await settle(script);
  expect(now).toBe(0);
});

test.each([
  ["1000", 4_000],
  ["50000", 20_000],
])("with a timeout of %s ms, members that cannot reach each other are given up after %d", async (timeout, waited) => {
  const { faults } = await settle({ a: [leaderless], b: [leaderless], c: [leaderless] }, timeout);
  expect(new Set(faults)).toEqual(new Set(["it has no leader"]));
  expect(now).toBe(waited);
});
