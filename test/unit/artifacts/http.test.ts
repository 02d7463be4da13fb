import { text } from "node:stream/consumers";
import { describe, expect, test } from "vitest";
import { get, redirectTarget } from "../../../src/artifacts/http.ts";
import { proxyFor } from "../../../src/artifacts/proxy.ts";
import { inTurn, serve, status } from "./servers.ts";

function read(url, { env = {}, silenceMs = 30_000 } = {}) {
  return get(new URL(url), { env, patience: { silenceMs, pausesMs: [1, 1] } }, ({ chunks }) => text(chunks));
}

describe("redirects", () => {
  test("are followed, and credentials stay with their own server", async () => {
    const other = await serve({ "/file?signature=1": "content" });
    const first = await serve({
      "/a": status(301, { location: "b" }),
      "/b": status(302, { location: `${other.url}/file?signature=1` }),
    });
    expect(await read(`http://me:secret@${first.host}/a`)).toBe("content");
    const basic = `Basic ${btoa("me:secret")}`;
    const sent = [...first.requests, ...other.requests].map(({ headers }) => headers.authorization);
    expect(sent).toEqual([basic, basic, undefined]);
  });

  test("in a loop end", async () => {
    const { url } = await serve({ "/a": status(307, { location: "/a" }) });
    await expect(read(`${url}/a`)).rejects.toThrow("more than 10 redirects");
  });

  test.each([
    ["http://127.0.0.1/file?secret", /redirects to http:\/\/127.0.0.1, which is not HTTPS/],
    ["file:///file", /not HTTPS/],
    [undefined, /names no URL/],
  ])("from HTTPS to %s are refused", (location, reason) => {
    expect(() => redirectTarget(new URL("https://127.0.0.1/a"), location)).toThrow(reason);
  });
});

describe("retries", () => {
  test("get past a busy server and a dropped connection", async () => {
    const { url } = await serve({ "/": inTurn(status(503), (request) => request.socket.destroy(), "content") });
    expect(await read(url)).toBe("content");
  });

  test.each([
    [429, 3],
    [500, 3],
    [404, 1],
    [401, 1],
  ])("after status %d end at %d requests", async (code, count) => {
    const { url, requests } = await serve({ "/": status(code) });
    await expect(read(url)).rejects.toThrow(`the server answered ${code}`);
    expect(requests).toHaveLength(count);
  });

  test.each([
    ["before its answer", () => {}],
    ["in the middle of the body", (_, response) => response.write("cont")],
  ])("end when a server falls silent %s", async (_, handler) => {
    const { url } = await serve({ "/": handler });
    await expect(read(url, { silenceMs: 50 })).rejects.toThrow("no answer for 0.05 s");
  });
});

describe("a body that breaks off", () => {
  /** Sends two bytes at a time, of whichever content is current. */
  const halting = (contentNow) => (request, response) => {
    const content = contentNow();
    const etag = `"${content}"`;
    const from = request.headers["if-range"] === etag ? Number(/\d+/.exec(request.headers.range)[0]) : 0;
    const range = from > 0 && { "content-range": `bytes ${from}-${content.length - 1}/${content.length}` };
    response.writeHead(range ? 206 : 200, {
      etag,
      "accept-ranges": "bytes",
      "content-length": content.length - from,
      ...range,
    });
    if (from + 2 >= content.length) response.end(content.slice(from));
    else response.write(content.slice(from, from + 2));
  };

  test("is resumed, for as long as it gets further", async () => {
    const { url, requests } = await serve({
      "/": status(302, { location: "/file" }),
      "/file": halting(() => "0123456789"),
    });
    expect(await read(url, { silenceMs: 300 })).toBe("0123456789");
    expect(requests.map(({ headers }) => headers.range)).toContain("bytes=8-");
  });

  test("is not joined to the rest of another file", async () => {
    const contents = ["old!"];
    const { url } = await serve({ "/": halting(() => contents.shift() ?? "NEW?") });
    expect(await read(url, { silenceMs: 300 })).toBe("NEW?");
  });
});

describe("proxies", () => {
  test("are asked for plain HTTP with their own credentials, unless NO_PROXY says not to", async () => {
    const origin = await serve({ "/file": "direct" });
    const proxy = await serve({ [`${origin.url}/file`]: "proxied" });
    const env = { HTTP_PROXY: `me:se%40cret@${proxy.host}` };
    expect(await read(`${origin.url}/file`, { env })).toBe("proxied");
    expect(proxy.requests[0].headers["proxy-authorization"]).toBe(`Basic ${btoa("me:se@cret")}`);
    expect(await read(`${origin.url}/file`, { env: { ...env, NO_PROXY: "127.0.0.0/8" } })).toBe("direct");
  });

  test.each([
    ["refuses", (socket) => socket.end("HTTP/1.1 407 Who\r\n\r\n"), /407/],
    ["hangs up", (socket) => socket.destroy(), /closed|ECONNRESET/],
  ])("are asked for a tunnel for HTTPS, and one that %s is an error", async (_, answer, reason) => {
    const [origin, proxy] = [await serve({}), await serve({})];
    const tunnels = [];
    proxy.server.on("connect", (request, socket) => {
      tunnels.push(request.url);
      answer(socket);
    });
    const reading = read(`https://${origin.host}/file`, { env: { https_proxy: `http://me:secret@${proxy.host}` } });
    const { message } = await reading.catch((error) => error);
    expect(message).toMatch(reason);
    expect(message).not.toContain("secret");
    expect(tunnels).toEqual([origin.host, origin.host, origin.host]);
  });

  test.each([
    ["https://files.example.test", "", true],
    ["https://files.example.test", "*", false],
    ["https://files.example.test", "localhost, .Example.test", false],
    ["https://files.example.test", "*.example.test", false],
    ["https://files.example.test", "ample.test,example.test:80", true],
    ["https://files.example.test", "example.test:443", false],
    ["https://192.0.2.7", "192.0.2.0/29", false],
    ["https://192.0.2.8", "192.0.2.0/29,2.8,192.0.2.0/99,::/0", true],
    ["https://[2001:db8::1]:8443", "2001:db8::1", false],
    ["https://[2001:db8::1]:8443", "[2001:db8::1]:8443", false],
    ["http://files.example.test", "", false],
  ])("%s with NO_PROXY=%s uses HTTPS_PROXY: %s", (url, NO_PROXY, isProxied) => {
    const proxy = proxyFor(new URL(url), { HTTPS_PROXY: "proxy.test:3128", NO_PROXY });
    expect(proxy?.href).toBe(isProxied ? "http://proxy.test:3128/" : undefined);
  });

  test("of another kind are refused without being shown", () => {
    const choose = () => proxyFor(new URL("https://a.test"), { https_proxy: "socks5://me:secret@proxy.test" });
    expect(choose).toThrow(/^HTTPS_PROXY is not an http or https URL$/);
  });
});
