import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { load, problemOf } from "./support.ts";

// Made by ansible-vault. The password is "open sesame", but "other" for the value with the vault ID prod.
const fixture = (name) => readFileSync(new URL(`fixtures/${name}`, import.meta.url), "utf8");
const values = { hosts: "a", "group_vars/all.yml": fixture("vaulted-values.yml") };
const wholeFile = { hosts: "a", "group_vars/all.yml": fixture("vaulted-file.yml") };

test.each([
  ["a file", "open sesame\n"],
  ["a file saved on Windows", "\uFEFFopen sesame\r\n"],
  ["a UTF-16 file", Buffer.from("\uFEFFopen sesame\r\n", "utf16le")],
  ["a script", "#!/bin/sh\necho open sesame"],
])("takes the password from %s", async (_, password) => {
  const inventory = await load({ ...wholeFile, password }, { vaultIds: ["password"] });
  expect(inventory.variables()("a").get("token")).toBe("file-secret");
});

test("takes the password file from ansible.cfg, and a vaulted file with CRLF", async () => {
  const inventory = await load({
    hosts: "a",
    "group_vars/all.yml": fixture("vaulted-file.yml").replaceAll("\n", "\r\n"),
    "ansible.cfg": "[defaults]\nvault_password_file = secrets/pw",
    "secrets/pw": "open sesame",
  });
  expect(inventory.variables()("a").get("token")).toBe("file-secret");
});

test("tells a client script and a prompt which vault ID is wanted", async () => {
  const files = { ...values, "keys-client.sh": '#!/bin/sh\n[ "$*" = "--vault-id prod" ] && echo other' };
  const askVaultPassword = async (label) => (label === "dev" ? "open sesame" : "wrong");
  const inventory = await load(files, { vaultIds: ["dev@prompt", "prod@keys-client.sh"], askVaultPassword });
  const variables = inventory.variables()("a");
  expect([variables.get("password"), variables.get("labelled")]).toEqual(["inline-secret", "{{ 1234 }}"]);
});

test("a value needs its password only when it is used", async () => {
  const variables = (await load(values, { extraVars: [{ other: "{{ 1 | default(password) }}" }] })).variables()("a");
  expect(variables.get("other")).toBe(1);
  expect(variables.raw("password")).toMatch(/^\$ANSIBLE_VAULT;1\.1;AES256\n/);
  expect(variables.isSecret("password")).toBe(true);
  expect(await problemOf(() => variables.get("password"))).toMatchObject({
    code: "vault-password",
    at: { file: "group_vars/all.yml", line: 1 },
  });
});

test.each([
  ["a wrong password", { password: "wrong" }, "vault-password"],
  ["an empty password", { password: "\n" }, "vault-password"],
  ["a missing password file", {}, "vault-password"],
  ["a failing script", { password: "#!/bin/sh\nexit 3" }, "inventory-script-failed"],
  [
    "a file that is cut short",
    { password: "open sesame", "group_vars/all.yml": fixture("vaulted-file.yml").slice(0, 200) },
    "vault-invalid",
  ],
])("refuses %s", async (_, files, code) => {
  expect(await problemOf(() => load({ ...wholeFile, ...files }, { vaultIds: ["password"] }))).toMatchObject({ code });
});

test("follows a secret through templates, and no further", async () => {
  const extraVars = [
    {
      settings: { open: "x", closed: "{{ password | b64encode }}" },
      open: "{{ settings.open }}",
      again: "{{ settings.closed }}",
    },
  ];
  const inventory = await load({ ...values, password: "open sesame" }, { vaultIds: ["password"], extraVars });
  const variables = inventory.variables()("a");
  expect(["settings", "open", "again"].map(variables.isSecret)).toEqual([true, false, true]);
  expect(inventory.secrets()).toEqual(["inline-secret", btoa("inline-secret")]);
});

test("an error quotes no template from a vaulted file", async () => {
  const variables = (await load({ ...wholeFile, password: "open sesame" }, { vaultIds: ["password"] })).variables()(
    "a",
  );
  expect(variables.isSecret("token")).toBe(true);
  expect(await problemOf(() => variables.get("nested"))).toMatchObject({
    cause: "missing is not defined",
    at: { line: 3 },
  });
});
