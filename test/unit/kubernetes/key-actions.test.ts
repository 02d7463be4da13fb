import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { finished } from "../../../src/engine/action.ts";
import { podTokenHandlers } from "../../../src/kubernetes/actions/pod-tokens.ts";
import { rewriteObjects } from "../../../src/kubernetes/actions/rewrite.ts";

const api = [{ host: "a" }];
const tokenOf = (kid) => `${Buffer.from(JSON.stringify({ kid })).toString("base64url")}.claims.signature`;

/** `answer` gives a request's status and body. Scripts run on this machine. */
function contextWith(answer) {
  const request = async (headers) => {
    const [status, body = {}] = answer(headers[":method"], headers[":path"]);
    return { headers: { ":status": status }, body: Buffer.from(JSON.stringify(body)) };
  };
  const run = async (script) => ({ status: 0, stdout: execFileSync("bash", ["-euc", script], { encoding: "utf8" }) });
  return {
    channels: { to: () => ({ request }) },
    connection: { run },
    signal: new AbortController().signal,
    waitingFor() {},
  };
}

test("every page of every matching resource is rewritten, whatever others delete or write meanwhile", async () => {
  const stored = (name) => ({ name, verbs: ["list", "patch"] });
  const named = (...names) => names.map((name) => ({ metadata: { name, namespace: "n" } }));
  const services = [{ version: "v1" }, { group: "x.io", version: "v1" }, { group: "x.io", version: "v2", service: {} }];
  const bodies = {
    "/apis/apiregistration.k8s.io/v1/apiservices?limit=250": { items: services.map((spec) => ({ spec })) },
    "/api/v1": { resources: [stored("secrets"), stored("pods")] },
    "/apis/x.io/v1": {
      resources: [stored("widgets"), stored("widgets/status"), { name: "reviews", verbs: ["create"] }],
    },
    "/api/v1/secrets?limit=250": { metadata: { continue: "more" }, items: named("deleted", "raced") },
    "/api/v1/secrets?limit=250&continue=more": { items: named("last") },
    "/apis/x.io/v1/widgets?limit=250": { items: [{ metadata: { name: "wide" } }] },
  };
  const patched = [];
  const context = contextWith((method, path) => {
    if (method === "GET") return bodies[path] ? [200, bodies[path]] : [500];
    patched.push(path);
    return [{ deleted: 404, raced: 409 }[path.replace(/.*\//, "")] ?? 200];
  });
  await rewriteObjects({ api, resources: ["secrets", "*.x.io"] }, context);
  expect(patched).toEqual([
    ...["deleted", "raced", "last"].map((name) => `/api/v1/namespaces/n/secrets/${name}`),
    "/apis/x.io/v1/widgets/wide",
  ]);

  const refusing = contextWith((method, path) => (method === "GET" ? [200, bodies[path]] : [403]));
  await expect(rewriteObjects({ api, resources: ["secrets"] }, refusing)).rejects.toMatchObject({
    code: "api-request-failed",
  });
});

test("a kubelet restarts only for a live pod that has a token of another key", async () => {
  const kubeletDir = mkdtempSync(join(tmpdir(), "kubekeel-pods-"));
  onTestFinished(() => rmSync(kubeletDir, { recursive: true }));
  const pod = (uid, kid, phase = "Running") => {
    const folder = join(kubeletDir, "pods", uid, "volumes/kubernetes.io~projected/access");
    mkdirSync(folder, { recursive: true });
    if (kid) writeFileSync(join(folder, "a $token"), tokenOf(kid));
    const volumes = [{ name: "access", projected: { sources: [{}, { serviceAccountToken: { path: "a $token" } }] } }];
    return { metadata: { uid }, spec: { volumes }, status: { phase } };
  };
  const isSpared = async (...items) =>
    (await podTokenHandlers["skip-if-tokens-new"](
      { api, node: "a", kubeletDir, keyId: "new" },
      contextWith(() => [200, { items }]),
    )) === finished;

  expect(await isSpared()).toBe(true);
  expect(await isSpared(pod("1", "new"), pod("2", "old", "Succeeded"), pod("3", undefined, "Pending"))).toBe(true);
  expect(await isSpared(pod("1", "new"), pod("4", "old"))).toBe(false);
});
