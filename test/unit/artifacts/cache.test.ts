import { readdir } from "node:fs/promises";
import { expect, test, vi } from "vitest";
import { writeEntry } from "../../../src/artifacts/cache.ts";
import { problemOf, scratchDir } from "./servers.ts";

// Filling a real disk needs root, to mount a small one.
vi.mock("node:fs/promises", async (importOriginal) => {
  const real = await importOriginal();
  const appendFile = () => Promise.reject(Object.assign(new Error("no space left on device"), { code: "ENOSPC" }));
  return { ...real, open: async (...args) => Object.assign(await real.open(...args), { appendFile }) };
});

test("a full disk is named as such, and the part written is removed", async () => {
  const folder = await scratchDir();
  const problem = await problemOf(writeEntry(folder, [Buffer.from("bytes")], () => {}));
  expect(problem).toMatchObject({ code: "disk-full", cause: expect.stringContaining(folder) });
  expect(await readdir(folder)).toEqual([]);
});
