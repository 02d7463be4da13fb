import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gunzipSync, gzipSync } from "node:zlib";
import { afterAll, beforeAll, expect, test } from "vitest";
import { openStore } from "../../src/artifacts/store.ts";
import { digestOf, startRegistry } from "../support/registry.ts";
import { problemOf, scratchDir } from "../unit/artifacts/servers.ts";

const folder = mkdtempSync(join(tmpdir(), "kubekeel-registry-"));
const buildOf = (architecture, text = architecture) => ({
  architecture,
  layers: [Buffer.from("base"), Buffer.from(text)],
});
const both = [buildOf("arm64"), buildOf("amd64")];
let registry: Awaited<ReturnType<typeof startRegistry>>;

beforeAll(async () => {
  registry = await startRegistry(folder);
});
afterAll(() => {
  registry?.stop();
  rmSync(folder, { recursive: true });
});

async function pull(image, architecture = "amd64", options = {}) {
  const store = openStore({
    cacheDir: await scratchDir(),
    rewrites: {},
    env: {},
    patience: { silenceMs: 30_000, pausesMs: [] },
    ...options,
  });
  const { path } = await store.fetch({ image: image.replace("REGISTRY", registry.host), architecture });
  const read = (name) => execFileSync("tar", ["-xOf", path, name]);
  const [{ Layers }] = JSON.parse(read("manifest.json"));
  const [{ annotations }] = JSON.parse(read("index.json")).manifests;
  const name = annotations["io.containerd.image.name"].replace(registry.host, "REGISTRY");
  return { name, layers: Layers.map((layer) => gunzipSync(read(layer)).toString()) };
}

test.each(["oci", "docker"])("each architecture comes out of an %s index, with a token", async (format) => {
  await registry.push(`tools/${format}`, "v1", both, format);
  const name = `REGISTRY/tools/${format}:v1`;
  expect(await pull(name, "amd64")).toEqual({ name, layers: ["base", "amd64"] });
  expect(await pull(name, "arm64")).toEqual({ name, layers: ["base", "arm64"] });
});

test("a digest beats the tag, and is the name that the kubelet looks for", async () => {
  const digest = await registry.push("pinned", "v1", both);
  await registry.push("pinned", "v1", [buildOf("amd64", "moved")]);
  expect(await pull(`REGISTRY/pinned:v1@${digest}`)).toEqual({
    name: `REGISTRY/pinned@${digest}`,
    layers: ["base", "amd64"],
  });
});

test("a tag that has moved is not taken from the cache", async () => {
  const cacheDir = await scratchDir();
  for (const text of ["first", "second"]) {
    await registry.push("moving", "v1", [buildOf("amd64", text)]);
    expect((await pull("REGISTRY/moving:v1", "amd64", { cacheDir })).layers).toEqual(["base", text]);
  }
});

test("a private image needs the stored login", async () => {
  await registry.push("private/tool", "v1", both);
  expect(await problemOf(pull("REGISTRY/private/tool:v1"))).toMatchObject({
    fix: expect.stringContaining("docker login"),
  });
  const env = { REGISTRY_AUTH_FILE: registry.loginFile };
  expect((await pull("REGISTRY/private/tool:v1", "amd64", { env })).layers).toEqual(["base", "amd64"]);
});

test("a mirror of the registry is asked first, and the image keeps its name", async () => {
  await registry.push("library/busybox", "v1", both);
  const registryMirrors = { "registry.invalid": [`http://${registry.host}/v2`] };
  const name = "registry.invalid/library/busybox:v1";
  expect(await pull(name, "amd64", { registryMirrors })).toMatchObject({ name });
});

test("what is not built for the architecture, or not there, is refused", async () => {
  await registry.push("lone", "v1", [buildOf("amd64")]);
  await registry.push("listed", "v1", [buildOf("amd64"), buildOf("s390x")]);
  expect((await problemOf(pull("REGISTRY/lone:v1", "arm64"))).cause).toContain("built for amd64, not arm64");
  expect((await problemOf(pull("REGISTRY/listed:v1", "arm64"))).cause).toContain("not built for linux/arm64");
  expect((await problemOf(pull("REGISTRY/lone:v2"))).cause).toContain("404");
});

test("a layer that the registry's disk has damaged is refused", async () => {
  await registry.push("rotten", "v1", [buildOf("amd64", "sound")]);
  const stored = (text) => gzipSync(Buffer.from(text), { level: 1 });
  const hex = digestOf(stored("sound")).slice("sha256:".length);
  writeFileSync(
    join(registry.storage, "docker/registry/v2/blobs/sha256", hex.slice(0, 2), hex, "data"),
    stored("rotten"),
  );
  expect(await problemOf(pull("REGISTRY/rotten:v1"))).toMatchObject({ code: "checksum-mismatch" });
});
