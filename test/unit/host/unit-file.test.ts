import { execFileSync } from "node:child_process";
import fc from "fast-check";
import { expect, test } from "vitest";
import { commandLine, environmentFile } from "../../../src/host/unit-file.ts";

const awkward = fc.string({ unit: fc.constantFrom(..."ab1 \t\n\"'\\$`%;#~*!(){}=&|<>-é€") });

test("bash reads an environment file's values as they were written", () => {
  const values = fc.sample(awkward, { seed: 1, numRuns: 500 });
  const variables = Object.fromEntries(values.map((value, index) => [`V${index}`, value]));
  const print = `printf '%s\\0' ${Object.keys(variables)
    .map((name) => `"$${name}"`)
    .join(" ")}`;
  // Restricted, so that a value which escaped its quotes could write no file.
  const input = environmentFile(variables) + print;
  const printed = execFileSync("bash", ["--restricted", "-eu"], { input }).toString();
  expect(printed.split("\0").slice(0, -1)).toEqual(values);
});

/** By the rules of systemd.syntax(7) and systemd.service(5). Whatever systemd would expand is an error. */
function wordsOf(line) {
  expect(line).not.toMatch(/\n|\\$/);
  expect(line.replace(/%%|\$\$/g, "")).not.toMatch(/[%$]/);
  const escapes = { n: "\n", t: "\t", '"': '"', "\\": "\\" };
  return [...line.matchAll(/"((?:[^"\\]|\\.)*)"|\S+/g)].map(([bare, quoted]) => {
    if (quoted === undefined) expect(bare).not.toMatch(/["'\\;]/);
    return (quoted ?? bare).replace(/\\(.)/g, (_, code) => escapes[code]).replace(/([%$])\1/g, "$1");
  });
}

test("each word of a command line stays one word, with nothing for systemd to expand", () => {
  const property = fc.property(fc.array(awkward), (words) => {
    expect(wordsOf(commandLine(...words))).toEqual(words);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test("plain words are left plain", () => {
  expect(commandLine("/usr/bin/kubelet", "--v=2", "--evict=5%", ";")).toBe('/usr/bin/kubelet --v=2 "--evict=5%%" ";"');
});
