import { expect, test } from "vitest";
import { forksWithin } from "../../../src/ssh/allowance.ts";

test("forks are lowered to what the open-file limit has room for", () => {
  expect(forksWithin(1_048_576, 10_000, 50)).toBe(50);
  expect(forksWithin(Number.POSITIVE_INFINITY, 10_000, 50)).toBe(50);
  expect(forksWithin(1024, 200, 50)).toBe(14);
});

test("a limit with no room for the hosts is refused, with one that would do", () => {
  expect(() => forksWithin(1024, 700, 50)).toThrow("need 2319 open files on this machine, and its limit is 1024");
  expect(forksWithin(2319, 700, 50)).toBe(1);
});
