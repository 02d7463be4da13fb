import { expect, test } from "vitest";
import { readersAmong } from "../../../src/cluster/rotation/notes.ts";
import { settleCrossSigning } from "../../../src/kubernetes/cross-signing.ts";
import { parseBundle, standsFor } from "../../../src/pki/bundle.ts";
import { recertify } from "../../../src/pki/issue.ts";
import { Keyring } from "../../../src/pki/keyring.ts";
import { isSignedBy, parseCertificate } from "../../../src/pki/parse.ts";
import { holdingOf, settlePhase } from "../../../src/pki/rotation.ts";
import { settleRotating } from "../../../src/pki/succession.ts";
import { settleLeaf, whyUnusable } from "../../../src/pki/verdict.ts";
import { makeAuthority, makeLeaf, refusal, server } from "./support.ts";

const [old, next, third] = await Promise.all([makeAuthority("rsa"), makeAuthority(), makeAuthority()]);
const [oldLeaf, nextLeaf] = await Promise.all([makeLeaf(old), makeLeaf(next)]);
const now = Date.now();

const onHosts = (items) => items.map((item, index) => ({ ...item, host: `host${index}` }));

function settle(phase, copies, leaves = [oldLeaf], successors = [next]) {
  const votes = onHosts(leaves.map(({ certificate }) => ({ value: certificate })));
  const request = { label: "the CA", commonName: "ca", days: 3650, inUse: true, now };
  return settleRotating({ ...request, copies: onHosts(copies), leaves: votes }, { phase, copies: onHosts(successors) });
}

/** Each holder as "STAGE LIVE NEXT", with a dash for no stage. */
function phaseAmong(...holders: string[]) {
  const paths = { stage: "0", live: "1", next: "2" };
  const filesOf = (holder) => new Map(Object.entries(holder.split(" ")).filter(([, text]) => text && text !== "-"));
  return settlePhase(
    holders.map((holder, index) => holdingOf({ name: `host${index}`, files: filesOf(holder) }, paths)),
  );
}

test("the phase is the furthest that any holder has, and damage is no reason to start over", () => {
  expect(phaseAmong("", "reissue\r\n old new", "trust\n old new", "? old new")).toBe("reissue");
  expect(phaseAmong("- old")).toBeUndefined();
  expect(() => phaseAmong("\n old")).toThrow(expect.objectContaining(refusal("record-unreadable")));
});

test.each([
  ["that has just begun", ["prepare old", "- old", "- old"], "prepare"],
  ["that is being cleaned up", ["drop new new", "- new", "- new"], "drop"],
  ["that a host has missed", ["trust old new", "trust old new", "- old"], "trust"],
  ["that has ended since", ["trust old new", "- new"], undefined],
  ["that has ended since it was prepared", ["prepare old new", "- new"], undefined],
  ["before the last", ["drop new new", "- third", "- third"], undefined],
  ["before the present one", ["drop new new", "trust new third", "trust new third"], "trust"],
])("a host's stage of a rotation %s", (_, holders, phase) => {
  expect(phaseAmong(...holders)).toBe(phase);
});

test("a rotation that just half of the holders know is refused", () => {
  expect(() => phaseAmong("drop new new", "- third")).toThrow(expect.objectContaining(refusal("secret-conflict")));
});

test("the old CA is still elected when the next has signed most certificates", () => {
  const both = { ...old, certificate: old.certificate + next.certificate };
  const authority = settle("reissue", [both, both, old], [nextLeaf, nextLeaf, oldLeaf]);
  expect(authority).toMatchObject({ certificate: both.certificate, key: old.key, signer: { key: next.key } });
});

test("at reissue an old certificate is usable, and is replaced with its key", () => {
  const authority = settle("reissue", [old]);
  const verdict = (found) => settleLeaf({ host: "a", path: "leaf", profile: server, authority, found }, now);
  expect(whyUnusable(oldLeaf, authority, now)).toBeUndefined();
  expect(verdict(oldLeaf)).toMatchObject({ key: { make: "key" }, certificate: { signer: { key: next.key } } });
  expect(verdict(nextLeaf)).toEqual(nextLeaf);
  expect(whyUnusable(oldLeaf, settle("drop", [old]), now)).toBe("not signed by the CA");
});

test("a successor that hosts may trust is never made anew", () => {
  expect(settle("prepare", [old], [oldLeaf], []).rotation.next.key).toMatchObject({ make: "key" });
  expect(() => settle("trust", [old], [oldLeaf], [])).toThrow(expect.objectContaining(refusal("secret-lost")));
});

test("an expired CA is renewed with its key, and one renewed copy outranks the rest", async () => {
  const expired = { ...old, certificate: await recertify(old.certificate, old, -0.01) };
  const authority = settle(undefined, [expired]);
  const renewed = await new Keyring().text(authority.certificate);
  expect(whyUnusable(oldLeaf, authority, now)).toBeUndefined();
  expect(parseCertificate(oldLeaf.certificate).checkIssued(parseCertificate(renewed))).toBe(true);
  expect(settle(undefined, [expired, expired, { certificate: renewed }]).certificate).toBe(renewed);
  expect(settle(undefined, [{ certificate: expired.certificate }]).certificate).toBe(expired.certificate);
});

test("after a second rotation the chain still leads to the first CA", async () => {
  const bridge = await recertify(next.certificate, old, 3650);
  const nodes = [{ host: "a", observed: { files: new Map([["/pki/ca-cross.crt", bridge]]) } }];
  const chainAt = (phase) => settleCrossSigning("/pki", nodes, settle(phase, [next], [nextLeaf], [third]), now).chain;
  expect(chainAt("trust")).toEqual([bridge]);

  const text = await new Keyring().text({ make: "joined", parts: chainAt("reissue") });
  const [newer, older] = parseBundle(text);
  expect(standsFor(text, third.certificate)).toBe(true);
  expect([isSignedBy(newer, older), isSignedBy(older, parseCertificate(old.certificate))]).toEqual([true, true]);
});

test("the pods that must restart are named by their workloads", () => {
  const volumes = [{ projected: { sources: [{ configMap: { name: "kube-root-ca.crt" } }] } }];
  const pod = (name, owner?, more = {}) => ({
    metadata: {
      name,
      namespace: "shop",
      labels: { "pod-template-hash": "5d" },
      ownerReferences: owner && [{ kind: "ReplicaSet", name: owner, controller: true }],
    },
    spec: { volumes },
    ...more,
  });
  const pods = [
    ...[pod("web-5d-a", "web-5d"), pod("web-5d-b", "web-5d"), pod("dns-5d-a", "dns-5d"), pod("alone")],
    ...[pod("done", undefined, { status: { phase: "Succeeded" } }), pod("tokenless", undefined, { spec: {} })],
  ];
  const own = ["/apis/apps/v1/namespaces/shop/deployments/dns"];
  expect(readersAmong(pods, own)).toEqual(["shop/deployment/web", "shop/pod/alone"]);
});
