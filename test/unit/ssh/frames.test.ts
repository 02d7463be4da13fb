import { Readable } from "node:stream";
import { expect, test } from "vitest";
import { Frames } from "../../../src/ssh/frames.ts";

test.each([1, 2, 7, 95, 96, 97, 1000])("frames are the same in chunks of %i bytes", async (size) => {
  const long = "é😀 mark% other%0% mark%%1%% ".repeat(20);
  const bytes = Buffer.from(`${long}mark%0%mark%stopped%rest`);
  const chunks = async function* () {
    for (let at = 0; at < bytes.length; at += size) yield bytes.subarray(at, at + size);
  };
  const frames = new Frames(Readable.from(chunks()));
  expect(await frames.next("mark")).toEqual({ text: long, word: "0" });
  expect(await frames.next("mark")).toEqual({ text: "", word: "stopped" });
  expect(await frames.next("mark")).toEqual({ text: "rest", word: undefined });
});
