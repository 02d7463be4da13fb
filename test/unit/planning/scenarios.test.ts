import "../../support/model/shortcuts.ts";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { KubekeelError } from "../../../src/errors.ts";
import { Commands } from "../../support/model/commands.ts";
import { describeProblems } from "../../support/model/describe.ts";

// A scenario is blocks of commands, `----` and their output. `vitest -u` writes the output; review its diff as code.
const folder = join(import.meta.dirname, "scenarios");

test.each(readdirSync(folder))("%s", async (name) => {
  const commands = new Commands();
  const blocks = [];
  for (const block of readFileSync(join(folder, name), "utf8").trimEnd().split("\n\n")) {
    const [input] = block.split("\n----");
    const output = [];
    for (const line of input.split("\n").filter((one) => !one.startsWith("#")))
      output.push(...(await play(commands, line)));
    blocks.push([input, "----", ...output].join("\n"));
  }
  const played = `${blocks.join("\n\n")}\n`;
  await expect(played).toMatchFileSnapshot(join(folder, name));
  expect(played.match(/^FAULT .*/gm)).toBeNull();
});

async function play(commands, line) {
  try {
    return (await commands.play(line)) ?? [];
  } catch (error) {
    if (error instanceof KubekeelError) return describeProblems("refused", error.problems);
    throw error;
  }
}
