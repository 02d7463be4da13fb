import { execFileSync } from "node:child_process";
import fc from "fast-check";
import { expect, test } from "vitest";
import { quote, sh } from "../../../src/ssh/quote.ts";

const bash = (script) => execFileSync("bash", [], { input: script, encoding: "utf8", stdio: "pipe" });

test("any text reaches a command as one unchanged word", () => {
  const unit = fc.constantFrom(..."'\"\\$`!*?~#;&|<>(){}[] \t\r\n-=aé😀");
  const words = fc.sample(fc.string({ unit }), { seed: 1, numRuns: 500 });
  expect(bash(sh`printf '%s\\0' ${words}`).split("\0").slice(0, -1)).toEqual(words);
});

test("numbers are words, an empty array is none, and the literal parts are the shell's", () => {
  expect(bash(sh`x=${"a b"}; printf '<%s>' "\${x}" ${[]} ${[1, ""]} ${2}>&1`)).toBe("<a b><1><><2>");
});

test("a word in a command's place is no assignment", () => {
  expect(() => bash(quote("a=b"))).toThrow("command not found");
});
