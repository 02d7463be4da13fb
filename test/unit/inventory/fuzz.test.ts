import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { KubekeelError } from "../../../src/errors.ts";
import { parseYaml } from "../../../src/inventory/documents.ts";
import { loadInventory } from "../../../src/inventory/load.ts";
import { filters } from "../../../src/inventory/template/calls.ts";
import { tests } from "../../../src/inventory/template/tests.ts";
import { generateInventory, generateYamlText, yamlFragments } from "./generate-inventories.ts";
import { generateTemplate, templateInventory, writtenTemplates } from "./generate-templates.ts";
import { load, randomSource, writeTree } from "./support.ts";

/** Runs each input, and expects both results and refusals among them, but nothing else. */
async function expectOnlyCodedErrors(inputs, run) {
  const outcomes = new Set();
  for (const [index, input] of inputs.entries()) {
    try {
      await run(input, index);
      outcomes.add("result");
    } catch (error) {
      outcomes.add(
        error instanceof KubekeelError
          ? "refusal"
          : `${error?.stack ?? JSON.stringify(error)}\nfor ${JSON.stringify(input)}`,
      );
    }
  }
  expect([...outcomes].sort()).toEqual(["refusal", "result"]);
}

async function expectRendered(templates) {
  const extraVars = [Object.fromEntries(templates.map((template, index) => [`t${index}`, template]))];
  const variables = (await load({ "hosts.yml": templateInventory }, { extraVars })).variables()("node1");
  await expectOnlyCodedErrors(templates, (_, index) => variables.get(`t${index}`));
}

test("YAML", async () => {
  const random = randomSource(2);
  const fragments = [
    "!",
    "!vault ",
    "!unsafe ",
    "!!int ",
    "!!set ",
    "!!omap ",
    "<<: ",
    "\0",
    "\ud800",
    "0x_",
    "2024-13-45",
    ...yamlFragments,
  ];
  const texts = Array.from({ length: 5000 }, () => random.mutate(generateYamlText(random), fragments));
  await expectOnlyCodedErrors(texts, (text) => parseYaml(text, "text"));
});

test("inventory files, -e and --limit", async () => {
  const random = randomSource(3);
  const cwd = writeTree({});
  const fragments = [
    "[",
    "]",
    ":",
    "=",
    "'",
    '"',
    "\\",
    "\n",
    " ",
    "#",
    "-",
    "(",
    "{",
    "~",
    "*",
    "!",
    "all",
    "__proto__",
    ":0",
    "9999",
    "\u2028",
  ];
  const inputs = Array.from({ length: 600 }, () => {
    const { files, extraVars, limit = "all" } = generateInventory(random);
    const slip = (text) => (random.chance(40) ? random.mutate(text, fragments) : text);
    return { text: slip(slip(Object.values(files)[0])), extraVars: extraVars.map(slip), limit: slip(limit) };
  });
  await expectOnlyCodedErrors(inputs, async ({ text, extraVars, limit }) => {
    writeFileSync(join(cwd, "hosts"), text);
    const inventory = await loadInventory({ cwd, inventory: "hosts", extraVars });
    JSON.stringify(inventory.list(inventory.match(limit)));
  });
});

test("templates with slips", async () => {
  const random = randomSource(4);
  const fragments = [
    "{{",
    "}}",
    "{%",
    "%}",
    "{#",
    "(",
    ")",
    "[",
    "]",
    "'",
    "|",
    ".",
    ",",
    ":",
    "-",
    "*",
    "**",
    " is ",
    " if ",
    " not ",
    "\\",
    "9",
    "=",
  ];
  const written = () => (random.chance(50) ? generateTemplate(random) : random.pick(writtenTemplates));
  await expectRendered(Array.from({ length: 5000 }, () => random.mutate(written(), fragments)));
});

test("every filter, test and operator on values of every kind", async () => {
  const { pick, some } = randomSource(5);
  const values =
    String.raw`none true 0 -1 3 70 10**30 -2.5 1e999 'nan'|float '' word '10.0.0.0/8' '::1' '%s{}' '(' '\\' 'é😀' [] [[]] [none] ports users {} labels partly hostvars day omit range missing loop_a`.split(
      " ",
    );
  const methods =
    "split rsplit replace join format zfill center index count pop insert sort get update setdefault strip partition".split(
      " ",
    );
  const value = () => `(${pick(values)})`;
  const args = () => `(${some(3, value).join(", ")})`;
  const forms = [
    () => `${value()} | ${pick(Object.keys(filters))}${args()}`,
    () => `${value()} | ${pick(Object.keys(filters))}${args()}`,
    () => `[${value()}] | select('${pick(Object.keys(tests))}', ${some(2, value).join(", ")})`,
    () => `${value()}.${pick(methods)}${args()}`,
    () => `${pick(["range", "dict", "lookup", "namespace"])}${args()}`,
    () => `${value()} ${pick("+ - * / // % ** ~ < == in".split(" "))} ${value()}`,
    () => `${value()}[${some(3, value).join(":")}]`,
  ];
  await expectRendered(Array.from({ length: 15_000 }, () => `{{ ${pick(forms)()} }}`));
});
