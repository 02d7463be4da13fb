import { spawnSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { changing } from "../../../src/host/files.ts";
import { checkBackupToken } from "../../../src/k3s/actions/backup-token.ts";
import { rotateEncryption } from "../../../src/k3s/actions/encryption.ts";
import { rotateToken } from "../../../src/k3s/actions/token-change.ts";
import { pathsOf } from "../../../src/k3s/layout.ts";
import { bootstrapKey } from "../../../src/k3s/tokens.ts";
import { scratchDir } from "../artifacts/servers.ts";

const problemOf = (work) =>
  work.then(
    () => undefined,
    (error) => error.problems?.[0] ?? Promise.reject(error),
  );

describe("the request for a new token", () => {
  const lines = (password) => `agents,node,node,k3s:agent\n${password},server,server,k3s:server\n`;

  /** As k3s does, it writes its file first, and moves the data from the password that the file had. */
  async function serverWith({ inFile, stored, failures = 0, isDown = false }) {
    const k3s = { dataDir: await scratchDir(), configFile: "/config.yaml", unit: "k3s" };
    const { credentials, sqlite } = pathsOf(k3s);
    const passwords = join(credentials, "passwd");
    for (const path of [passwords, sqlite]) mkdirSync(dirname(path), { recursive: true });
    writeFileSync(passwords, lines(inFile));
    writeFileSync(sqlite, `\0${bootstrapKey(stored)}\0`);
    const state = { stored, failures };
    const request = async (_, body) => {
      if (isDown) return { silence: "connection refused" };
      const former = /^(.*),server,server,/m.exec(readFileSync(passwords, "utf8"))[1];
      const { newToken } = JSON.parse(body);
      writeFileSync(passwords, lines(newToken));
      if (state.failures-- <= 0 && state.stored === former) state.stored = newToken;
      return { headers: { ":status": state.stored === newToken ? 200 : 500 } };
    };
    const run = async (script) =>
      spawnSync("bash", ["-euo", "pipefail", "-c", script.replace(changing, "")], { encoding: "utf8" });
    const context = {
      connection: { run },
      channels: { to: () => ({ request }) },
      keyring: { text: async (text) => text },
    };
    const change = { k3s, server: { host: "s" }, former: "old", password: "new" };
    return { state, rotate: () => problemOf(rotateToken(change, context)) };
  }

  test.each([
    ["is the first", { inFile: "old", stored: "old" }],
    ["follows one that failed half way", { inFile: "new", stored: "old" }],
    ["follows one whose answer was lost", { inFile: "new", stored: "new" }],
    ["finds the server down on the new token's data", { inFile: "new", stored: "new", isDown: true }],
  ])("succeeds if it %s", async (_, given) => {
    const { state, rotate } = await serverWith(given);
    expect(await rotate()).toBeUndefined();
    expect(state.stored).toBe("new");
  });

  test.each([{ failures: 9 }, { isDown: true }])("fails while the datastore has the old one: %j", async (trouble) => {
    const { rotate } = await serverWith({ inFile: "new", stored: "old", ...trouble });
    expect(await rotate()).toMatchObject({ code: "api-request-failed" });
  });
});

describe("encrypting anew", () => {
  function rotate(stderr) {
    const stages = ["start", "reencrypt_active", "reencrypt_finished"];
    const run = async (command) =>
      command.includes("rotate-keys")
        ? { status: 1, stdout: "", stderr }
        : { status: 0, stdout: JSON.stringify({ stage: stages.shift(), hashmatch: true }) };
    const on = { k3s: { dataDir: "/data", address: "192.0.2.1", httpsPort: 6443, unit: "k3s" }, binary: "k3s" };
    return problemOf(rotateEncryption(on, { connection: { host: "s", run }, signal: new AbortController().signal }));
  }

  test("is waited for when only the command has given up", async () => {
    expect(await rotate("context deadline exceeded")).toBeUndefined();
  });

  test("fails at once when the server has, and says how to go on", async () => {
    const said = "see server log for details: secret-encrypt error ID 04711";
    expect(await rotate(said)).toMatchObject({ details: [said], fix: expect.stringContaining("reencrypt --force") });
  });
});

test("a backup's token is found by its key, wherever the chunks end", async () => {
  // The start of the SHA-256 of "abc".
  const database = Buffer.from("pages\0/bootstrap/ba7816bf8f01\0pages");
  const source = {
    async *chunks() {
      for (let at = 0; at < database.length; at += 4) yield database.subarray(at, at + 4);
    },
  };
  const check = (password) => problemOf(checkBackupToken({ source, name: "x.db", password }));
  expect(await check("abc")).toBeUndefined();
  expect(await check("other")).toMatchObject({ code: "secret-conflict", fix: expect.stringContaining("token.~N~") });
});
