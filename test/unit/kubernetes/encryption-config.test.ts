import { expect, test } from "vitest";
import { parse } from "yaml";
import {
  encryptedResources,
  keyDigest,
  secretsIn,
  withKey,
  withKeysFrom,
  writingKey,
} from "../../../src/kubernetes/encryption-config.ts";

const [old, next, other] = ["a", "b", "c"].map((letter) => btoa(letter.repeat(32)));
const identity = { identity: {} };
const box = (secret, name = "key") => ({ secretbox: { keys: [{ name, secret }] } });
const config = (...providers) =>
  JSON.stringify({
    kind: "EncryptionConfiguration",
    resources: [
      { resources: ["events"], providers: [identity] },
      { resources: ["secrets", "*.apps"], providers },
    ],
  });
const providersOf = (text) => parse(text).resources.map(({ providers }) => providers);

test("a key moves from second to first to alone, and an exempting rule stays as it is", () => {
  const start = config(box(old), identity, box(other));
  expect(secretsIn(withKey(start, next, "second"))).toEqual([old, next, other]);
  expect(secretsIn(withKey(start, next, "first"))).toEqual([next, old, other]);
  expect(providersOf(withKey(start, next, "only"))).toEqual([
    [identity],
    [box(next, `key-${keyDigest(next)}`), identity],
  ]);
  expect(encryptedResources(start)).toEqual(["secrets", "*.apps"]);
});

test("copies in any earlier phase come out as the same text, from CRLF and a BOM too", () => {
  const copies = [config(box(old), identity), `\ufeff${config(box(old), identity)}\r\n`];
  for (const place of ["second", "first", "only"] as const) {
    copies.push(withKey(copies[0], next, place));
    expect(new Set(copies.map((copy) => withKey(copy, next, place))).size).toBe(1);
  }
});

test("others' keys are appended for reading, once, even under a name that is taken", () => {
  const own = config(box(old), identity);
  const merged = withKeysFrom(own, [config(box(other)), config(box(other), box(old))]);
  expect(providersOf(merged)).toEqual([[identity], [box(old), identity, box(other)]]);
  expect(writingKey(merged)).toBe(old);
  expect(withKeysFrom(merged, [own])).toBe(merged);
});

test("a KMS or identity in front leaves no key to rotate", () => {
  expect(writingKey(config({ kms: { name: "vault" } }, box(old)))).toBeUndefined();
  expect(writingKey(config(identity, box(old)))).toBeUndefined();
});

test.each([
  "",
  `secret: ${old}`,
  "resources: [{providers: 3}]",
  "resources: [",
  config(null),
  config({ aescbc: { keys: 3 } }),
])("%j is refused, and not quoted", (text) =>
  expect(() => withKey(text, next, "first")).toThrow(/^a copy of \S+ is no EncryptionConfiguration$/),
);
