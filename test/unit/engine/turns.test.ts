import { expect, test } from "vitest";
import { inBatches } from "../../../src/engine/turns.ts";

test.each([
  [0, undefined, []],
  [7, undefined, [1, 2, 2, 2]],
  [122, undefined, [1, 20, 20, 20, 20, 20, 20, 1]],
  [5, { hosts: 2 }, [2, 2, 1]],
  [5, { hosts: 9 }, [5]],
  [9, { percent: 50 }, [4, 4, 1]],
  [3, { percent: 20 }, [1, 1, 1]],
])("%i hosts with the size %j go in batches of %j", (count, size, lengths) => {
  const hosts = Array.from({ length: count }, (_, index) => index);
  const batches = inBatches(hosts, size);
  expect(batches.map(({ length }) => length)).toEqual(lengths);
  expect(batches.flat()).toEqual(hosts);
});
