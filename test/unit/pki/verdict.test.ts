import { generateKeyPairSync } from "node:crypto";
import { expect, test } from "vitest";
import { issueAuthority } from "../../../src/pki/issue.ts";
import { Keyring } from "../../../src/pki/keyring.ts";
import { holdsKey, parseCertificate } from "../../../src/pki/parse.ts";
import { dayMs, settleLeaf } from "../../../src/pki/verdict.ts";
import { makeAuthority, makeLeaf, refusal, server } from "./support.ts";

const authority = await makeAuthority();
const sound = await makeLeaf(authority);
const foreign = await makeLeaf(await makeAuthority());
const settle = (found, { days = 0, ...request } = {}) =>
  settleLeaf({ host: "a", path: "/a.pem", profile: server, authority, found, ...request }, Date.now() + days * dayMs);

test("a valid pair is kept, however its names are ordered or spelt", () => {
  const names = ["2001:DB8:0:0:0:0:0:1", "192.0.2.1", "A.example.org", "192.0.2.1"];
  expect(settle(sound, { profile: { ...server, names } })).toEqual(sound);
});

test("a pair saved with CRLF is kept as it is", () => {
  const found = { certificate: sound.certificate.replaceAll("\n", "\r\n"), key: sound.key.replaceAll("\n", "\r\n") };
  expect(settle(found)).toEqual(found);
});

test.each([
  [/^missing/, { key: sound.key }],
  [/not a certificate/, { ...sound, certificate: sound.certificate.slice(0, 200) }],
  [/not a certificate/, { ...sound, certificate: "" }],
  [/key is missing/, { certificate: sound.certificate }],
  [/does not fit its key/, { ...sound, key: foreign.key }],
  [/does not fit its key/, { ...sound, key: "garbage" }],
  [/not signed by the test CA/, foreign],
  [/issued to other/, await makeLeaf(authority, { commonName: "other" })],
  [/lacks the group/, await makeLeaf(authority, { organization: undefined })],
  [/not valid for a client/, await makeLeaf(authority, { usages: ["server"] })],
  [/lacks the name 192.0.2.1/, await makeLeaf(authority, { names: ["a.example.org", "2001:db8::1"] })],
  [/still names old/, await makeLeaf(authority, { names: [...server.names, "old"] })],
])("the verdict %s leads to a pair that is then kept", async (fault, found) => {
  const leaf = settle(found);
  expect(leaf.fault).toMatch(fault);
  const issued = await new Keyring().pair(leaf);
  expect(settle(issued)).toEqual(issued);
});

test("a certificate is renewed in its last 30 days, with the key that it has", () => {
  expect(settle(sound, { days: 334 }).fault).toBeUndefined();
  expect(settle(sound, { days: 336 })).toMatchObject({ fault: expect.stringMatching(/^expires/), key: sound.key });
  expect(settle(sound, { days: 366 }).fault).toMatch(/^expired/);
  expect(settle(sound, { days: -1 }).fault).toMatch(/not valid yet/);
});

test("a short-lived certificate is not due from the start", async () => {
  const found = await makeLeaf(authority, { days: 9 });
  expect(settle(found).fault).toBeUndefined();
  expect(settle(found, { days: 7 }).fault).toMatch(/^expires/);
});

test("without the CA's key a valid pair is kept, and any other is refused", () => {
  const keyless = { authority: { ...authority, key: undefined } };
  expect(settle(sound, keyless)).toEqual(sound);
  expect(() => settle({}, keyless)).toThrow(expect.objectContaining(refusal("secret-lost")));
});

test("a key fits its own certificate alone, in either encoding", async () => {
  const keys = [0, 1].map(() => generateKeyPairSync("ec", { namedCurve: "P-256" }).privateKey);
  const [own, other] = keys.map((key) => ["pkcs8", "sec1"].map((type) => key.export({ type, format: "pem" })));
  const certificate = parseCertificate(await issueAuthority(own[0], "ca", 1));
  expect([...own, ...other].map((key) => holdsKey(certificate, key))).toEqual([true, true, false, false]);
  expect(holdsKey(certificate, own[0].replace("MIG", "MIH"))).toBe(false);
});
