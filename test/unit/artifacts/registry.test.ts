import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { storedLogin } from "../../../src/artifacts/oci/login.ts";
import { parseReference, runtimeName } from "../../../src/artifacts/oci/reference.ts";
import { openStore } from "../../../src/artifacts/store.ts";
import { problemOf, scratchDir, serve, sha256, status } from "./servers.ts";

// What Debian's registry, in the host tests, cannot be made to do.

const config = JSON.stringify({ architecture: "amd64" });
const blob = (text) => ({ digest: `sha256:${sha256(text)}`, size: text.length });
const manifest = JSON.stringify({ config: blob(config), layers: [blob("layer")] });
const files = {
  "/v2/tool/manifests/v1": manifest,
  [`/v2/tool/blobs/${blob(config).digest}`]: config,
  [`/v2/tool/blobs/${blob("layer").digest}`]: "layer",
};

async function pull({ url }, name = "tool:v1", env = {}) {
  const options = { cacheDir: await scratchDir(), rewrites: {}, env, patience: { silenceMs: 30_000, pausesMs: [] } };
  const { host } = new URL(url);
  return openStore({ ...options, registryMirrors: { [host]: [`${url}/v2`] } }).fetch({ image: `${host}/${name}` });
}

const guarded = (routes, challenge, accepts) =>
  Object.fromEntries(
    Object.entries(routes).map(([path, answer]) => [
      path,
      (request, response) => {
        if (!accepts(request.headers.authorization))
          return status(401, { "www-authenticate": challenge })(request, response);
        return typeof answer === "function" ? answer(request, response) : response.end(answer);
      },
    ]),
  );

test.each([
  ["nginx", "docker.io/library/nginx:latest"],
  ["docker.io/nginx:1", "docker.io/library/nginx:1"],
  ["flannel/flannel:v1", "docker.io/flannel/flannel:v1"],
  ["localhost/a:1", "localhost/a:1"],
  ["example.test:5000/a/b/c", "example.test:5000/a/b/c:latest"],
  ["quay.io/a:1@sha256:00", "quay.io/a@sha256:00"],
])("%s is %s", (image, name) => {
  expect(runtimeName(image)).toBe(name);
  expect(parseReference(image)).toMatchObject({ registry: name.split("/")[0] });
});

test("a token is renewed when it expires, and does not follow a redirect to the blob's store", async () => {
  let issued = 0;
  const store = await serve({ "/layer": "layer" });
  const tokens = await serve({
    "/?scope=repository%3Atool%3Apull": (_, response) => response.end(`{"access_token": "t${++issued}"}`),
  });
  const routes = {
    ...files,
    [`/v2/tool/blobs/${blob("layer").digest}`]: status(307, { location: `${store.url}/layer` }),
  };
  const spent = new Set([undefined]);
  const once = (token) => !spent.has(token) && spent.add(token);
  await pull(await serve(guarded(routes, `Bearer realm="${tokens.url}"`, once)));
  expect(issued).toBe(3);
  expect(store.requests.map(({ headers }) => headers.authorization)).toEqual([undefined]);
});

test("a registry that asks for a password gets the stored one", async () => {
  const registry = await serve(guarded(files, 'Basic realm="x"', (given) => given === "Basic dTpw"));
  const DOCKER_CONFIG = await scratchDir();
  await writeFile(join(DOCKER_CONFIG, "config.json"), JSON.stringify({ auths: { [registry.url]: { auth: "dTpw" } } }));
  expect((await pull(registry, "tool:v1", { DOCKER_CONFIG })).size).toBeGreaterThan(0);
  expect((await problemOf(pull(registry))).cause).toContain("401");
});

test("a credential helper is asked, for Docker Hub under its old name", async () => {
  const folder = await scratchDir();
  const helper = `#!/bin/sh\nprintf '{"Username": "%s", "Secret": "p"}' "$(cat)"\n`;
  await writeFile(join(folder, "docker-credential-own"), helper, { mode: 0o755 });
  await writeFile(join(folder, "config.json"), '{"credsStore": "own"}');
  const login = await storedLogin("registry-1.docker.io", { DOCKER_CONFIG: folder, PATH: `${folder}:/usr/bin:/bin` });
  expect(login).toBe(`Basic ${btoa("https://index.docker.io/v1/:p")}`);
});

test("a manifest that is not the one asked for by digest, or names no digests, is refused", async () => {
  const asked = `sha256:${sha256("another")}`;
  const odd = JSON.stringify({ config: { digest: "sha256:../../x" }, layers: [] });
  const registry = await serve({ ...files, [`/v2/tool/manifests/${asked}`]: manifest, "/v2/tool/manifests/v2": odd });
  expect(await problemOf(pull(registry, `tool@${asked}`))).toMatchObject({ code: "checksum-mismatch" });
  expect((await problemOf(pull(registry, "tool:v2"))).cause).toContain("no SHA-256");
});

test("the formats that it accepts are named again after a redirect, as registry.k8s.io makes", async () => {
  const backend = await serve(files);
  const redirects = Object.keys(files).map((path) => [path, status(307, { location: backend.url + path })]);
  await pull(await serve(Object.fromEntries(redirects)));
  expect(backend.requests[0].headers.accept).toContain("image.index.v1");
});
