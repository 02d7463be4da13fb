import { mkdir, readFile, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { describe, expect, test } from "vitest";
import {
  checkK3sPath,
  compareK3sReleases,
  k3sBinary,
  k3sImages,
  k3sReleaseFolder,
} from "../../../src/artifacts/k3s.ts";
import { lookUpChannel } from "../../../src/artifacts/k3s-channel.ts";
import { openStore } from "../../../src/artifacts/store.ts";
import { problemOf, scratchDir, serve, sha256 } from "./servers.ts";

const version = "1.33.4+k3s1";
const release = `releases/download/v${version}`;
const images = "k3s-airgap-images-amd64.tar.zst";
const published = {
  k3s: "the program",
  [images]: "the images",
  "sha256sum-amd64.txt": `${sha256("the images")}  ${images}\n${sha256("the program")}  k3s\n`,
};
const under = (folder, files) =>
  Object.fromEntries(Object.entries(files).map(([name, text]) => [`${folder}/${name}`, text]));

async function directoryWith(files) {
  const root = await scratchDir();
  for (const [name, text] of Object.entries(files)) {
    await mkdir(dirname(join(root, name)), { recursive: true });
    await writeFile(join(root, name), text);
  }
  return root;
}

const inMirror = (files) => under(`/github.com/k3s-io/k3s/${release}`, files);
const places = {
  k3s_github_url: async (files) => ({
    rewrites: { "https://github.com/k3s-io/k3s/": `${(await serve(under(`/${release}`, files))).url}/` },
  }),
  "a mirror's URL": async (files) => ({ mirror: (await serve(inMirror(files))).url }),
  "a mirror's directory": async (files) => ({ mirror: await directoryWith(inMirror(files)) }),
  airgap_dir: async (files) => ({
    rewrites: { [`${k3sReleaseFolder(version)}/`]: `${pathToFileURL(await directoryWith(files))}/` },
  }),
};
const storeAt = async (place, files) =>
  openStore({ cacheDir: await scratchDir(), rewrites: {}, env: {}, ...(await places[place](files)) });
const textOf = async (fetching) => readFile((await fetching).path, "utf8");

test.each(Object.keys(places))("from %s, files are checked against the release's checksums", async (place) => {
  const store = await storeAt(place, published);
  expect(await textOf(store.fetch(k3sBinary(version, "amd64")))).toBe("the program");
  expect(await textOf(store.fetch(k3sImages(version, "amd64")))).toBe("the images");
  const tampered = await storeAt(place, { ...published, k3s: "another program" });
  expect(await problemOf(tampered.fetch(k3sBinary(version, "amd64")))).toMatchObject({ code: "checksum-mismatch" });
});

test("a mirror's own build is vouched for by the checksum beside it", async () => {
  const store = await storeAt("a mirror's directory", { ...published, k3s: "ours", "k3s.sha256": sha256("ours") });
  expect(await textOf(store.fetch(k3sBinary(version, "amd64")))).toBe("ours");
});

test("airgap_dir names the program with its architecture, or without", async () => {
  const store = await storeAt("airgap_dir", { "k3s-amd64": "for amd64", k3s: "for the rest" });
  expect(await textOf(store.fetch(k3sBinary(version, "amd64")))).toBe("for amd64");
  expect(await textOf(store.fetch(k3sBinary(version, "arm64")))).toBe("for the rest");
  expect((await problemOf(store.fetch(k3sImages(version, "amd64")))).cause).toContain(images);
  expect(k3sBinary(version, "arm64").url).toBe(`https://github.com/k3s-io/k3s/${release}/k3s-arm64`);
});

describe("a channel", () => {
  const viaServer = async (list) => ({
    rewrites: { "https://update.k3s.io/": `${(await serve({ "/v1-release/channels": list })).url}/` },
    env: {},
  });
  const list = JSON.stringify({
    data: [
      { id: "stable", latest: `v${version}` },
      { id: "v1.32", latest: "v1.32.9+k3s2" },
    ],
  });
  const file = { "/update.k3s.io/v1-release/channels/stable": `v${version}\r\n` };

  test("is found in the list of channels, or in a mirror's file", async () => {
    expect(await lookUpChannel("v1.32", await viaServer(list))).toBe("1.32.9+k3s2");
    for (const mirror of [await directoryWith(file), (await serve(file)).url]) {
      expect(await lookUpChannel("stable", { mirror, rewrites: {}, env: {} })).toBe(version);
      const problem = await problemOf(lookUpChannel("latest", { mirror, rewrites: {}, env: {} }));
      expect(problem).toMatchObject({ code: "download-failed", fix: expect.stringContaining("k3s_version") });
    }
  });

  test.each([list, "<html>Sign in</html>", '{"data": [{"id": "v1.5", "latest": "../../evil"}]}'])(
    "that %s does not lead to a release is refused",
    async (answer) => {
      expect(await problemOf(lookUpChannel("v1.5", await viaServer(answer)))).toMatchObject({
        code: "artifact-invalid",
      });
    },
  );
});

test("releases are ordered by Kubernetes's number, then k3s's", () => {
  const ordered = [
    "1.33.9+k3s1",
    "1.33.10-rc2+k3s1",
    "1.33.10-rc10+k3s1",
    "1.33.10+k3s1",
    "1.33.10-rc1+k3s2",
    "v1.33.10+k3s2",
    "1.33.10+k3s10",
    "1.34.0+k3s1",
  ];
  expect(ordered.toReversed().sort(compareK3sReleases)).toEqual(ordered);
  expect(compareK3sReleases("v1.33.4+k3s1", "1.33.4+k3s1")).toBe(0);
});

test.each([
  ["1.33.4+k3s2", undefined],
  ["1.33.4+k3s3", undefined],
  ["1.34.1+k3s1", undefined],
  ["1.33.4+k3s1", "1.33.4+k3s2 runs on s1, and k3s cannot be downgraded; set k3s_version to v1.33.4+k3s2"],
  ["1.36.1+k3s1", "such as v1.34, then v1.35, then 1.36.1+k3s1"],
])("the path from a half-done upgrade to %s", (wanted, refusal) => {
  const problems = checkK3sPath(wanted, [
    { host: "s1", part: "API server", version: "1.33.4+k3s2" },
    { host: "s2", part: "API server", version: "1.33.4+k3s1" },
    { host: "a1", part: "kubelet", version: "1.33.4+k3s1" },
  ]);
  expect(problems.map(({ cause, fix }) => `${cause}; ${fix}`)).toEqual(
    refusal ? [expect.stringContaining(refusal)] : [],
  );
});
