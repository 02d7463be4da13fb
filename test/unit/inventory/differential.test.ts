import { describe, expect, test } from "vitest";
import { KubekeelError } from "../../../src/errors.ts";
import { inventory } from "../../../src/operations/inventory.ts";
import { generateInventory, generateYamlText, iniValues, yamlValues } from "./generate-inventories.ts";
import { generateTemplate, templateInventory, writtenTemplates } from "./generate-templates.ts";
import { disagreements, hasAnsible, randomSource, runAnsible, writeTree } from "./support.ts";

/** The listings of both; undefined for a refusal. */
async function listWithBoth({ files, inventory: sources = Object.keys(files).slice(0, 1), extraVars = [], limit }) {
  const cwd = writeTree(files);
  const args = [...sources.flatMap((source) => ["-i", source]), ...extraVars.flatMap((extra) => ["-e", extra])];
  const output = await runAnsible("ansible-inventory", ["--list", ...args, ...(limit ? ["--limit", limit] : [])], cwd);
  const ours = await inventory({ cwd, inventory: sources, extraVars, limit }).catch((error) => {
    if (!(error instanceof KubekeelError)) throw error;
  });
  return { ours, theirs: output && JSON.parse(output.replace(/(?<= -?)Infinity(?=,?$)/gm, "1e999")) };
}

describe.skipIf(!hasAnsible)("agrees with the real Ansible (skipped unless scripts/setup.sh has installed it)", () => {
  test.each(Array.from({ length: 12 }, (_, seed) => seed))("on generated inventory %i", async (seed) => {
    const { ours, theirs } = await listWithBoth(generateInventory(randomSource(seed)));
    expect(theirs).toBeDefined();
    expect(ours).toEqual(theirs);
  });

  test("on the values of INI and YAML", async () => {
    const random = randomSource(1);
    const slips = Array.from({ length: 1500 }, () =>
      random.mutate(random.pick(iniValues), [" ", ",", "'", "-", "0", "_", ".", "e", "#", "(", "]"]),
    );
    // Ansible fails on a set within a set, and gives any other its own order.
    const values = [...iniValues, ...slips.filter((value) => !value.includes("{"))];
    const { ours, theirs } = await listWithBoth({
      files: {
        "hosts.ini": `a\n[all:vars]\n${values.map((value, index) => `i${index}=${value}`).join("\n")}`,
        "group_vars/all.yml": yamlValues.map((value, index) => `y${index}: ${value}`).join("\n"),
      },
    });
    expect(theirs).toBeDefined();
    expect(ours).toEqual(theirs);
  });

  test("on scripts, TOML and host lists", async () => {
    const listing = {
      web: ["s1"],
      db: { hosts: ["s2"], vars: { a: 1 }, children: ["web", "empty"] },
      lone: { b: { __ansible_unsafe: "{{" } },
    };
    const { ours, theirs } = await listWithBoth({
      files: {
        "old.sh": `#!/bin/sh\nif [ $1 = --list ]; then echo '${JSON.stringify(listing)}'; else echo "{\\"me\\": \\"$2\\"}"; fi`,
        "new.sh": `#!/bin/sh\necho '{"web": {"hosts": ["s3"]}, "_meta": {"hostvars": {"s3": {"c": [1.5]}, "other": {}}}}'`,
        "hosts.toml": '[top]\nchildren = ["web"]\nvars = { t = 1.5 }\n[web.hosts]\n"t[1:2]" = { port = 22 }\n',
      },
      inventory: ["old.sh", "new.sh", "hosts.toml", "l1, l2:2222,[fd00::1]:22,s1"],
    });
    expect(theirs).toBeDefined();
    expect(ours).toEqual(theirs);
  });

  test("on templates", async () => {
    const random = randomSource(1);
    const generated = Array.from({ length: 600 }, () => generateTemplate(random));
    const { rendered, differing } = await disagreements([...writtenTemplates, ...generated], templateInventory);
    expect(differing).toEqual([]);
    expect(rendered).toBeGreaterThan(500);
  });

  test("on YAML with slips in it", async () => {
    const random = randomSource(1);
    const texts = Array.from({ length: 400 }, () => Buffer.from(generateYamlText(random)).toString("base64"));
    const templates = texts.map((text) => `{{ '${text}' | b64decode | from_yaml | string }}`);
    const { rendered, differing } = await disagreements(templates, templateInventory);
    expect(differing).toEqual([]);
    expect(rendered).toBeGreaterThan(50);
  });
});
