import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { describe, expect, test } from "vitest";
import { inventory } from "../../../src/operations/inventory.ts";

const root = resolve(import.meta.dirname, "../../../../shared/inventories");
const present = existsSync(root);
const cases = present
  ? ["real", "edge"].flatMap((kind) => readdirSync(join(root, kind)).map((name) => `${kind}/${name}`))
  : [];
const readJson = (...path) => JSON.parse(readFileSync(join(root, ...path), "utf8"));

// Ansible refuses this one only for the way the file was saved.
const savedDifferently = "edge/reject-ini-bom";

test.skipIf(present)("Ansible's recorded answers are skipped: ../shared/inventories is absent", (context) =>
  context.skip(),
);

describe.each(cases)("%s", (name) => {
  const { source, vaultPasswordFile, rejected } = readJson(name, "case.json");
  const options = { cwd: join(root, name), inventory: source, vaultIds: vaultPasswordFile ? [vaultPasswordFile] : [] };

  if (name === savedDifferently) {
    test("is read as the clean file", async () => {
      expect(JSON.stringify(await inventory(options))).toMatch(/"hosts":\["\w/);
    });
  } else if (rejected) {
    test("is rejected with file and line", async () => {
      await expect(inventory(options)).rejects.toMatchObject({
        problems: [{ code: expect.stringMatching(/^inventory-/), at: { file: source, line: expect.any(Number) } }],
      });
    });
  } else {
    test("is listed as by Ansible", async () => {
      expect(await inventory(options)).toEqual(readJson(name, "expected.json"));
    });
  }

  if (existsSync(join(root, name, "resolved.json"))) {
    test("is resolved as by Ansible", async () => {
      const { _meta } = await inventory({ ...options, resolved: true });
      expect(_meta.hostvars).toEqual(readJson(name, "resolved.json"));
    });
  }
});
