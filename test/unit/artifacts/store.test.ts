import { once } from "node:events";
import { mkdir, readdir, readFile, utimes, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { describe, expect, test, vi } from "vitest";
import { openStore } from "../../../src/artifacts/store.ts";
import { inTurn, problemOf, scratchDir, serve, sha256, status } from "./servers.ts";

const content = "the bytes of a program";
const published = { "/v1/tool": content, "/v1/SUMS": `${sha256("other")}  other\n${sha256(content)}  tool\n` };
const toolAt = ({ url }) => ({ name: "tool 1.0", url: `${url}/v1/tool`, checksumUrl: `${url}/v1/SUMS` });

async function setUp(routes = {}) {
  const upstream = await serve({ ...published, ...routes });
  const cacheDir = await scratchDir();
  const patience = { silenceMs: 30_000, pausesMs: [1, 1] };
  const store = (options = {}) => openStore({ cacheDir, rewrites: {}, env: {}, patience, ...options });
  const cached = async () => {
    const entries = await readdir(cacheDir, { recursive: true, withFileTypes: true });
    return entries.filter((entry) => entry.isFile()).map((entry) => entry.name);
  };
  return { upstream, cacheDir, store, cached, tool: toolAt(upstream) };
}

const textOf = async (fetching) => readFile((await fetching).path, "utf8");

describe("from upstream", () => {
  test("a file is downloaded once, however many ask, and progress ends with done", async () => {
    const { upstream, store, tool } = await setUp();
    const progress = [];
    const shared = store({ onProgress: (each) => progress.push(each) });
    const [first, second] = await Promise.all([shared.fetch(tool), shared.fetch({ ...tool })]);

    expect(second).toEqual(first);
    expect(first.size).toBe(content.length);
    expect(await readFile(first.path, "utf8")).toBe(content);
    expect(upstream.paths()).toEqual(["/v1/SUMS", "/v1/tool"]);
    const whole = { name: "tool 1.0", bytes: content.length, totalBytes: content.length };
    expect(progress).toEqual([
      { ...whole, done: false },
      { ...whole, done: true },
    ]);
  });

  test("a later run needs no network, and reports no download", async () => {
    const { upstream, store, tool } = await setUp();
    await store().fetch(tool);
    upstream.stop();
    const onProgress = vi.fn();
    expect(await textOf(store({ onProgress }).fetch(tool))).toBe(content);
    expect(onProgress).not.toHaveBeenCalled();
  });

  test.each(["", "the bytes of a pr0gram"])("a cache entry damaged to %j is fetched again", async (damaged) => {
    const { store, tool } = await setUp();
    await writeFile((await store().fetch(tool)).path, damaged);
    expect(await textOf(store().fetch(tool))).toBe(content);
  });

  test("a file that does not match its checksum is refused, and nothing is kept", async () => {
    const { store, tool, cached } = await setUp({ "/v1/tool": "something else" });
    const problem = await problemOf(store().fetch(tool));
    expect(problem).toMatchObject({ code: "checksum-mismatch", cause: expect.stringContaining(tool.url) });
    expect(problem.details.join()).toContain(sha256(content));
    expect(await cached()).toEqual([]);
  });

  test("a pinned checksum is enforced, even on a file cached before it was pinned", async () => {
    const { store, tool } = await setUp();
    const unpinned = { name: tool.name, url: tool.url };
    await store().fetch(unpinned);
    expect((await problemOf(store().fetch({ ...unpinned, sha256: sha256("x") }))).code).toBe("checksum-mismatch");
    expect(await textOf(store().fetch({ ...unpinned, sha256: sha256(content) }))).toBe(content);
  });

  test.each([
    ["missing", undefined, "download-failed"],
    ["a login page", "<html>Sign in</html>", "artifact-invalid"],
  ])("the file is not even asked for when its checksum is %s", async (_, checksums, code) => {
    const { upstream, store, tool } = await setUp({ "/v1/SUMS": checksums });
    expect((await problemOf(store().fetch(tool))).code).toBe(code);
    expect(upstream.paths()).toEqual(["/v1/SUMS"]);
  });

  test("a 404 names the file and its URL", async () => {
    const { store, tool } = await setUp({ "/v1/tool": undefined });
    expect(await problemOf(store().fetch(tool))).toEqual({
      code: "download-failed",
      cause: `tool 1.0 could not be downloaded from ${tool.url}: the server answered 404 Not Found`,
      fix: "check that this version has been released, and for this architecture",
    });
  });

  test("a download that breaks off starts again, and leaves no part behind", async () => {
    const breakOff = (_, response) => {
      response.writeHead(200, { "content-length": content.length }).write("the b", () => response.destroy());
    };
    const { store, tool, cached } = await setUp({ "/v1/tool": inTurn(breakOff, content) });
    expect(await textOf(store().fetch(tool))).toBe(content);
    expect(await cached()).toEqual([sha256(content)]);
  });

  test("runs that share a cache can fetch the same file at once", async () => {
    const held = [];
    const together = (_, response) => {
      response.write(content.slice(0, 5));
      if (held.push(response) === 3) for (const each of held) each.end(content.slice(5));
    };
    const { store, tool, cached } = await setUp({ "/v1/tool": together });
    expect(await Promise.all([1, 2, 3].map(() => textOf(store().fetch(tool))))).toEqual([content, content, content]);
    expect(await cached()).toEqual([sha256(content)]);
  });

  test("what a killed run left is cleared away, but not what a live one is writing", async () => {
    const { store, tool, cached } = await setUp();
    const { path } = await store().fetch(tool);
    for (const name of ["killed.partial", "live.partial", basename(path)])
      await writeFile(join(dirname(path), name), "");
    await utimes(join(dirname(path), "killed.partial"), 0, 0);
    await store().fetch(tool);
    expect((await cached()).sort()).toEqual([sha256(content), "live.partial"]);
  });

  test("four files are fetched at a time", async () => {
    const held = [];
    let most = 0;
    const inFours = (_, response) => {
      most = Math.max(most, held.push(response));
      if (held.length === 4) setTimeout(() => held.splice(0).map((each) => each.end(content)), 30);
    };
    const paths = Array.from({ length: 8 }, (_, index) => `/${index}`);
    const { upstream, store } = await setUp(Object.fromEntries(paths.map((path) => [path, inFours])));
    const shared = store();
    await Promise.all(paths.map((path) => shared.fetch({ name: path, url: upstream.url + path })));
    expect(most).toBe(4);
  });

  test("the signal stops a download, and nothing is kept", async () => {
    const { store, tool, cached } = await setUp({ "/v1/tool": (_, response) => response.write("the b") });
    const stop = new AbortController();
    const fetching = store({ signal: stop.signal, onProgress: () => stop.abort() }).fetch(tool);
    await expect(fetching).rejects.toMatchObject({ name: "AbortError" });
    expect(await cached()).toEqual([]);
  });

  test("a cache that cannot be written is named", async () => {
    const { store, tool, cacheDir } = await setUp();
    await writeFile(join(cacheDir, "downloads"), "a file in the way");
    const problem = await problemOf(store().fetch(tool));
    expect(problem).toMatchObject({ code: "download-failed", cause: expect.stringContaining(cacheDir) });
  });
});

describe("with the inventory's own addresses", () => {
  test("the longest prefix moves the file and its checksums", async () => {
    const { upstream, store, tool } = await setUp();
    const own = await serve({ "/files/tool": content, "/files/SUMS": published["/v1/SUMS"] });
    const rewrites = { [upstream.url]: `${own.url}/wrong`, [`${upstream.url}/v1`]: `${own.url}/files` };
    expect(await textOf(store({ rewrites }).fetch(tool))).toBe(content);
    expect(upstream.paths()).toEqual([]);
  });

  test("a server without checksums is held to upstream's, whatever it calls the file", async () => {
    const { store, tool } = await setUp();
    const own = await serve({ "/good": content, "/bad": "something else" });
    const from = (path) => store({ rewrites: { [tool.url]: own.url + path } }).fetch(tool);
    expect(await textOf(from("/good"))).toBe(content);
    expect((await problemOf(from("/bad"))).code).toBe("checksum-mismatch");
  });

  test("with upstream out of reach too, the error says where a checksum belongs", async () => {
    const { upstream, store, tool } = await setUp({ "/v1/SUMS": (request) => request.socket.destroy() });
    const routes = { "/v1/tool": content };
    const own = await serve(routes);
    const fetch = () => store({ rewrites: { [upstream.url]: own.url } }).fetch(tool);
    expect((await problemOf(fetch())).fix).toContain(`${own.url}/v1/tool.sha256`);
    routes["/v1/tool.sha256"] = sha256(content);
    expect(await textOf(fetch())).toBe(content);
  });

  test("an address that is no URL is refused without being shown", async () => {
    const { upstream, store, tool } = await setUp();
    const problem = await problemOf(store({ rewrites: { [upstream.url]: "ftp://me:hunter2@127.0.0.1" } }).fetch(tool));
    expect(problem.code).toBe("setting-invalid");
    expect(JSON.stringify(problem)).not.toContain("hunter2");
  });
});

describe("from a mirror directory", () => {
  async function setUpMirror(files) {
    const lab = await setUp();
    const mirror = await scratchDir();
    const folder = join(mirror, lab.upstream.host, "v1");
    await mkdir(folder, { recursive: true });
    for (const [name, text] of Object.entries(files)) await writeFile(join(folder, name), text);
    return { ...lab, mirror, path: join(folder, "tool") };
  }

  test.each([
    ["with", { tool: "rebuilt", "tool.sha256": `${sha256("rebuilt")}\r\n` }],
    ["without", { tool: "rebuilt" }],
  ])("a file %s a checksum is used where it lies", async (_, files) => {
    const { upstream, store, tool, cached, mirror, path } = await setUpMirror(files);
    expect(await store({ mirror }).fetch(tool)).toMatchObject({ path, size: 7 });
    expect(await store({ mirror: pathToFileURL(mirror).href }).fetch(tool)).toMatchObject({ path, size: 7 });
    expect([await cached(), upstream.paths()]).toEqual([[], []]);
  });

  test.each([
    ["checksum-mismatch", { tool: "damaged", "tool.sha256": sha256(content) }],
    ["artifact-invalid", { tool: content, "tool.sha256": "" }],
    ["download-failed", {}],
  ])("%s names the path", async (code, files) => {
    const { store, tool, mirror, path } = await setUpMirror(files);
    expect(await problemOf(store({ mirror }).fetch(tool))).toMatchObject({
      code,
      cause: expect.stringContaining(path),
    });
  });

  test("an image is its archive", async () => {
    const { store, mirror } = await setUpMirror({});
    await mkdir(join(mirror, "images"));
    await writeFile(join(mirror, "images/coredns_v1.8.4.tar"), "layers");
    expect(await textOf(store({ mirror }).fetch({ image: "registry.k8s.io/coredns/coredns:v1.8.4" }))).toBe("layers");
  });
});

describe("from a mirror URL", () => {
  test("its files are cached apart from upstream's", async () => {
    const { upstream, store, tool } = await setUp();
    const path = `/pub/${upstream.host}/v1/tool`;
    const mirror = await serve({ [path]: "rebuilt", [`${path}.sha256`]: sha256("rebuilt") });
    const mirrored = () => textOf(store({ mirror: `${mirror.url}/pub/` }).fetch(tool));
    expect([await mirrored(), await textOf(store().fetch(tool))]).toEqual(["rebuilt", content]);
    mirror.stop();
    await once(mirror.server, "close");
    expect(await mirrored()).toBe("rebuilt");
  });

  test.each([
    ["absent", undefined, undefined],
    ["wrong", sha256("other"), "checksum-mismatch"],
    ["failing", status(500), "download-failed"],
  ])("when the checksum is %s", async (_, checksum, code) => {
    const { store } = await setUp();
    const mirror = await serve({ "/images/pause_3.10.tar": "layers", "/images/pause_3.10.tar.sha256": checksum });
    const fetching = store({ mirror: mirror.url }).fetch({ image: "registry.k8s.io/pause:3.10" });
    if (code) expect((await problemOf(fetching)).code).toBe(code);
    else expect(await textOf(fetching)).toBe("layers");
  });

  test("its credentials are sent, and appear in no error", async () => {
    const { store, tool } = await setUp();
    const mirror = await serve({});
    const problem = await problemOf(store({ mirror: `http://me:hunter%402@${mirror.host}?token=hunter3` }).fetch(tool));
    expect(mirror.requests[0].headers.authorization).toBe(`Basic ${btoa("me:hunter@2")}`);
    expect(problem.cause).toContain(mirror.url);
    expect(JSON.stringify(problem)).not.toContain("hunter");
  });

  test("a URL that does not parse is refused without being shown", async () => {
    const { store, tool } = await setUp();
    const problem = await problemOf(store({ mirror: "http://me:hunter/2@127.0.0.1" }).fetch(tool));
    expect(problem.code).toBe("usage");
    expect(JSON.stringify(problem)).not.toContain("hunter");
  });
});
