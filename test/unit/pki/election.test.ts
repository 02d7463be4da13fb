import fc from "fast-check";
import { expect, test } from "vitest";
import { settleAuthority } from "../../../src/pki/authority.ts";
import { electSecret, tally } from "../../../src/pki/election.ts";
import { makeAuthority, makeLeaf, refusal } from "./support.ts";

const votes = (...values) => values.map((value, index) => ({ host: `h${index}`, value }));
const refused = (code) => expect.objectContaining(refusal(code));

test("no host is first", () => {
  const property = fc.property(fc.array(fc.constantFrom("x", "y", "z")), (values) => {
    expect(tally(votes(...values).reverse())).toEqual(tally(votes(...values)));
  });
  fc.assert(property, { seed: 1 });
});

test("most hosts win, and a tie is refused only once the secret is in use", () => {
  expect(electSecret("it", votes("x", "y", "y"), true)).toBe("y");
  expect(electSecret("it", [], true)).toBeUndefined();
  expect(electSecret("it", votes("y", "x"), false)).toBe("x");
  expect(() => electSecret("it", votes("hunter22", "swordfish"), true)).toThrow(refused("secret-conflict"));
  expect(() => electSecret("it", votes("hunter22", "swordfish"), true)).toThrow(/^(?!.*(hunter22|swordfish)).*h0.*h1/);
});

const [real, other] = [await makeAuthority(), await makeAuthority()];
const [ofReal, ofOther] = [(await makeLeaf(real)).certificate, (await makeLeaf(other)).certificate];
const settle = (copies, leaves, inUse = true) =>
  settleAuthority({
    now: Date.now(),
    label: real.label,
    commonName: "test-ca",
    days: 1,
    copies: copies.map((copy, index) => ({ host: `h${index}`, ...copy })),
    leaves: votes(...leaves),
    inUse,
  });

test("the CA that signed the leaves beats one with more copies", () => {
  expect(settle([other, other, real], [ofReal, ofReal, ofOther])).toEqual(real);
});

test("a CA's key may be on another host than its certificate, or on none", () => {
  const { certificate, key } = real;
  expect(settle([{ certificate, key: other.key }, { key }], [ofReal])).toEqual(real);
  expect(settle([{ certificate, key: other.key }], [ofReal])).toEqual({ label: real.label, certificate });
});

test("with no leaf left the copies decide", () => {
  expect(settle([other, real, real], ["damaged"])).toEqual(real);
});

test("a CA in use is never made anew, and never guessed", () => {
  expect(() => settle([{}, { certificate: "damaged", key: real.key }], [ofReal])).toThrow(refused("secret-lost"));
  expect(() => settle([other, other], [ofReal])).toThrow(refused("secret-lost"));
  expect(() => settle([{ certificate: ofReal }], [])).toThrow(refused("secret-lost"));
  expect(() => settle([real, other], [ofReal, ofOther])).toThrow(refused("secret-conflict"));
});

test("before its first use, an interrupted run's CA is kept only if its key was written", () => {
  expect(settle([{}, real], [], false)).toEqual(real);
  expect(settle([{ certificate: real.certificate }], [], false).certificate).toMatchObject({ make: "authority" });
});
