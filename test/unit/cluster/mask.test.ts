import fc from "fast-check";
import { expect, test } from "vitest";
import { mask } from "../../../src/cluster/mask.ts";
import { diffOf } from "../../../src/engine/wanted-files.ts";
import { commandLine, environmentFile } from "../../../src/host/unit-file.ts";
import { toYaml } from "../../../src/kubernetes/documents.ts";

test("free text is masked at any depth, and names and IDs are not", () => {
  const plan = {
    steps: [{ id: "x:prod", host: "prod", reason: "prod", changes: [{ diff: "+prod" }] }],
    notes: ["prod"],
  };
  expect(mask(plan, ["prod"])).toEqual({
    steps: [{ id: "x:prod", host: "prod", reason: "********", changes: [{ diff: "+********" }] }],
    notes: ["********"],
  });
});

test("a secret inside another leaves no rest, and a tiny one garbles nothing", () => {
  expect(mask({ cause: "a hunter22-long" }, ["hunter22", "hunter22-long", "a", ""]).cause).toBe("a ********");
});

test("a URL's password is masked though nobody called it secret", () => {
  expect(mask({ details: ["via http://bob:p@ss:w@proxy:3128/x"] }, []).details).toEqual([
    "via http://bob:********@proxy:3128/x",
  ]);
});

const secrets = fc
  .string({ unit: fc.constantFrom(..."a \"'\\$`%:#"), maxLength: 5 })
  .map((middle) => `hunter${middle}swordfish`);

test.each([
  ["an environment file", (secret) => environmentFile({ NAME: secret })],
  ["YAML", (secret) => toYaml({ name: secret })],
  ["a unit's command line", (secret) => commandLine(`--flag=${secret}`)],
])("a secret does not show in the diff of %s", (_, render) => {
  const property = fc.property(secrets, (secret) => {
    expect(mask({ diff: diffOf("", render(secret)) }, [secret]).diff).not.toMatch(/hunter|swordfish/);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test.each([
  ["a vaulted value that was rotated", "A=1\nSALT=former\n", "A=1\nSALT=present\n"],
  ["a password that left the inventory", "A=1\nDB_PASSWORD=former\n", "A=1\n"],
  ["one of kubeadm's flags", "- name: client-secret\n  value: former\n", "- name: client-secret\n  value: another\n"],
])("a diff does not show the old value of %s", (_, before, after) => {
  const { diff } = mask({ diff: diffOf(before, after) }, ["present"]);
  expect(diff).toMatch(/^-.*\*{8}$/m);
  expect(diff).not.toMatch(/former|present|another/);
});
