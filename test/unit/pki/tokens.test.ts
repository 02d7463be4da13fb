import { expect, test } from "vitest";
import { Keyring } from "../../../src/pki/keyring.ts";
import { settleTokens } from "../../../src/pki/tokens.ts";
import { refusal } from "./support.ts";

const list = (text) => ({ "known_tokens.csv": text });
const settle = (accounts, ...folders) =>
  settleTokens(
    accounts,
    folders.map((files, index) => ({ host: `h${index}`, read: (name) => files[name] })),
    true,
  );

test("only missing tokens are made, and the list holds the very same", async () => {
  const { list: text, tokens } = settle(["b", "a"], list("one,a,a\n"), {});
  const keyring = new Keyring();
  expect(tokens.get("a")).toBe("one");
  expect(await keyring.text(text)).toBe(`one,a,a\n${await keyring.text(tokens.get("b"))},b,b\n`);
});

test("the lists outrank the single files, which stand in when the lists are gone", () => {
  expect(settle(["a"], { ...list("one,a,a\n"), "a.token": "two\n" }).list).toBe("one,a,a\n");
  expect(settle(["a"], { "a.token": "two\r\n" }).list).toBe("two,a,a\n");
});

test("a damaged token file cannot add fields or lines to the list", () => {
  expect(settle(["a"], { "a.token": 'x,root,0,"system:masters"\ny' }).tokens.get("a")).toMatchObject({ make: "token" });
});

test("the operator's lines and groups are kept, from any holder and with any line ending", () => {
  const ours = 'one,a,7,"g1,g2"';
  expect(settle(["a"], list(`${ours}\r\n\r\nx,bob,bob\r\n`), list(`y,eve,eve\n${ours}`)).list).toBe(
    `${ours}\nx,bob,bob\ny,eve,eve\n`,
  );
});

test("a second token for one account is kept beside the first", () => {
  const text = "two,a,a\none,a,a\n";
  expect(settle(["a"], list(text), list(text))).toEqual({ list: text, tokens: new Map([["a", "two"]]) });
  expect(settle(["a"], list("one,a,a\none,a,a\n")).list).toBe("one,a,a\n");
});

test("an account that is no longer asked for keeps its place", () => {
  expect(settle(["b"], list("two,a,a\none,b,b\n")).list).toBe("two,a,a\none,b,b\n");
});

test("an odd token is outvoted, and a tie is refused", () => {
  const [one, two] = [list("one,a,a\n"), list("two,a,a\n")];
  expect(settle(["a"], one, two, two).list).toBe("two,a,a\n");
  expect(() => settle(["a"], one, two)).toThrow(expect.objectContaining(refusal("secret-conflict")));
});

test("a replaced token keeps its groups, and the hosts need not agree on the old one", async () => {
  const holders = ["one", "two"].map((token) => ({ host: token, read: () => `${token},a,a,"ops"\nthree,b,b\n` }));
  const { list: text, tokens } = settleTokens(["a", "b"], holders, true, [], new Set(["a"]));
  const keyring = new Keyring();
  expect(tokens.get("a")).toMatchObject({ make: "token" });
  expect(await keyring.text(text)).toBe(`${await keyring.text(tokens.get("a"))},a,a,"ops"\nthree,b,b\n`);
});
