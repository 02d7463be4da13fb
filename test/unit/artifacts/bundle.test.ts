import { execFileSync } from "node:child_process";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { packBundle } from "../../../src/artifacts/bundle/pack.ts";
import { mirrorPath } from "../../../src/artifacts/catalogue.ts";
import { readAll } from "../../../src/artifacts/chunks.ts";
import { channelFile, lookUpChannel } from "../../../src/artifacts/k3s-channel.ts";
import { openStore } from "../../../src/artifacts/store.ts";
import { problemOf, scratchDir, sha256 } from "./servers.ts";

const tool = { name: "tool 1.0", url: `https://example.test/${"long/".repeat(25)}tool` };
const image = { image: "example.test/pause:3", architecture: "arm64" };
const contents = new Map([
  [tool, "T".repeat(2000)],
  [image, "I".repeat(2000)],
  [channelFile("stable"), "v1.34.3+k3s1\n"],
]);

async function setUp(format = 1) {
  const folder = await scratchDir();
  const files = [];
  for (const [artifact, text] of contents) {
    files.push({ name: artifact.name ?? "pause", path: mirrorPath(artifact), size: text.length, sha256: sha256(text) });
    await writeFile(join(folder, sha256(text)), text);
  }
  const index = { format, cluster: "c", created: "2026-01-02T03:04:05Z", architectures: ["arm64"], files };
  const bytes = await readAll(packBundle(index, (file) => join(folder, file.sha256)));
  const path = join(folder, "bundle.tar");
  await writeFile(path, bytes);
  const options = (mirror = path) => ({ mirror, cacheDir: join(folder, "cache"), rewrites: {}, env: {} });
  const textOf = async (artifact, mirror) => readFile((await openStore(options(mirror)).fetch(artifact)).path, "utf8");
  return { folder, path, bytes, options, textOf };
}

test("a bundle gives its files, and says where a channel leads", async () => {
  const { textOf, options } = await setUp();
  for (const [artifact, text] of contents) expect(await textOf(artifact)).toBe(text);
  expect(await lookUpChannel("stable", options())).toBe("1.34.3+k3s1");
});

test("unpacked it is a mirror with checksums, and packed again by tar it is still a bundle", async () => {
  const { folder, path, textOf } = await setUp();
  const tree = join(folder, "tree");
  await mkdir(tree);
  execFileSync("tar", ["-xf", path, "-C", tree]);
  execFileSync("tar", ["-cf", path, "-C", tree, "."]);
  expect([await textOf(tool), await textOf(image, tree)]).toEqual([contents.get(tool), contents.get(image)]);
  await writeFile(join(tree, mirrorPath(image)), "altered");
  expect(await problemOf(textOf(image, tree))).toMatchObject({ code: "checksum-mismatch" });
});

test("what it lacks is named, another architecture too", async () => {
  const { textOf } = await setUp();
  expect(await problemOf(textOf({ ...image, architecture: "amd64" }))).toMatchObject({
    code: "bundle-incomplete",
    cause: "the bundle lacks image example.test/pause:3 for amd64 (images/amd64/pause_3.tar)",
  });
});

test("a file that is altered or taken out is named, though another was asked for", async () => {
  const { path, bytes, textOf } = await setUp();
  await writeFile(path, bytes.toString("latin1").replace("IIII", "IIJI"), "latin1");
  expect(await problemOf(textOf(tool))).toMatchObject({
    code: "bundle-damaged",
    cause: expect.stringContaining("pause does not match"),
  });
  await writeFile(path, bytes);
  execFileSync("tar", ["--delete", "-f", path, mirrorPath(image)]);
  expect(await problemOf(textOf(tool))).toMatchObject({
    code: "bundle-damaged",
    cause: expect.stringContaining("pause is missing"),
  });
});

test("cut short anywhere, it is refused", async () => {
  const { path, bytes, textOf } = await setUp();
  for (let length = 0; length < bytes.length - 1024; length += 256) {
    await writeFile(path, bytes.subarray(0, length));
    expect((await problemOf(textOf(tool))).code, `at ${length}`).toBe("bundle-damaged");
  }
});

test("with any byte changed, it is refused or gives the right file", async () => {
  const { path, bytes, textOf } = await setUp();
  for (let at = 0; at < bytes.length; at += 101) {
    await writeFile(path, Buffer.from(bytes).fill(bytes[at] ^ 1, at, at + 1));
    const outcome = await textOf(tool).catch(({ code }) => code);
    expect([contents.get(tool), "bundle-damaged"], `at ${at}`).toContain(outcome);
  }
});

test("a newer format, and a file that is no bundle, are told apart from damage", async () => {
  expect(await problemOf((await setUp(2)).textOf(tool))).toMatchObject({ code: "bundle-too-new" });
  const { path, bytes, textOf } = await setUp();
  await writeFile(path, gzipSync(bytes));
  expect((await problemOf(textOf(tool))).fix).toContain("uncompressed");
});
