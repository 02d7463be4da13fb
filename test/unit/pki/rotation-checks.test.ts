import { expect, test } from "vitest";
import { authoritySubjects } from "../../../src/cluster/rotation/authorities.ts";
import { noteOutages } from "../../../src/cluster/rotation/notes.ts";
import { paths } from "../../../src/kubernetes/layout.ts";
import { otherAccounts } from "../../../src/kubernetes/static-tokens.ts";
import { makeAuthority, makeLeaf } from "./support.ts";

const [old, next] = await Promise.all([makeAuthority(), makeAuthority()]);

async function node(host: string, signer, serverTLSBootstrap = true) {
  const files = new Map([[paths.kubeletServer, (await makeLeaf(signer)).certificate]]);
  return { host, kubeletConfig: { serverTLSBootstrap }, observed: { files } };
}

test("the old CA is not dropped while a kubelet serves with a certificate of it", async () => {
  const nodes = await Promise.all([node("late", old), node("done", next), node("unverified", old, false)]);
  const review = { nodes, apiServers: [], authorities: { ca: { former: old.certificate } } };
  const spec = { etcd: { clusters: [] }, kubernetes: { nodes: [] } };
  const observation = { spec, kubernetes: { review, health: {} } };
  const [ca] = authoritySubjects(spec);
  expect(ca.obstacles("reissue", observation)).toEqual([]);
  expect(ca.obstacles("drop", observation)).toMatchObject([
    { code: "certificate-outgoing", cause: expect.stringMatching(/ on late$/) },
  ]);
});

test("a key's rotation is an outage of a lone API server", () => {
  const observation = { kubernetes: { review: { apiServers: [{}] } } };
  expect(noteOutages([{ name: "encryption-key" }], observation)).toEqual([expect.stringContaining("outages")]);
  expect(noteOutages([], observation)).toEqual([]);
});

test("the accounts whose tokens no rotation replaces are found", () => {
  const list = "one,system:kubelet-here,1\r\ntwo,system:kubelet-gone,2\nthree,ci,3,admins\ndamaged\n";
  const nodes = [{ observed: { files: new Map([["/tokens/known_tokens.csv", list]]) } }];
  const kubernetes = { tokenDir: "/tokens", nodes: [{ host: "here", worker: true }] };
  expect(otherAccounts(kubernetes, nodes)).toEqual(["ci", "system:kubelet-gone"]);
});
