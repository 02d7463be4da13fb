import { expect, test } from "vitest";
import { parseLog } from "../../../src/etcd/log-position.ts";

/** As etcd frames a record: its length, with the padding in the top byte. */
function frame(type: number, data: readonly number[]): Buffer {
  const record = Buffer.from([0x08, type, 0x10, 0x7f, 0x1a, data.length, ...data]);
  const padding = (8 - (record.length % 8)) % 8;
  const length = Buffer.alloc(8);
  length.writeUInt32LE(record.length);
  if (padding > 0) length[7] = 0x80 | padding;
  return Buffer.concat([length, record, Buffer.alloc(padding)]);
}

const allOnes = [0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x01];
const state = (term: number, commit: number) => frame(3, [0x08, term, 0x10, 1, 0x18, commit]);
const log = Buffer.concat([
  frame(4, []),
  frame(1, [0x08, 1, 0x10, ...allOnes]),
  state(2, 7),
  frame(2, [1, 2, 3]),
  state(3, 9),
]);
const position = { clusterId: "18446744073709551615", term: 3, index: 9 };

async function* inChunks(bytes: Buffer, size: number) {
  for (let at = 0; at < bytes.length; at += size) yield bytes.subarray(at, at + size);
}

test.each([1, 7, 4096])("the last state counts, in chunks of %i bytes, up to the file's unused end", async (size) => {
  expect(await parseLog(inChunks(Buffer.concat([log, Buffer.alloc(16), state(9, 99)]), size))).toEqual(position);
});

test("a record that a power cut has torn is passed over", async () => {
  for (const kept of [3, 9, 14]) {
    const torn = Buffer.concat([log, state(4, 50).subarray(0, kept), Buffer.alloc(64)]);
    expect(await parseLog(inChunks(torn, 64))).toEqual(position);
  }
});

test("a file that is no log has no position", async () => {
  expect(await parseLog(inChunks(Buffer.from("not a log of etcd's, nor like one"), 8))).toBeUndefined();
});
