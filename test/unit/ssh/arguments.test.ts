import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { checkLogin, sshArguments, sshConfig } from "../../../src/ssh/arguments.ts";
import { loginScript } from "../../../src/ssh/remote.ts";

const home = mkdtempSync(join(tmpdir(), "kubekeel home "));
mkdirSync(join(home, ".ssh"));
afterAll(() => rmSync(home, { recursive: true }));

/** The settings as OpenSSH itself resolves them. With -G it connects to nothing. */
function resolved(userConfig, login = {}, preferred = []) {
  const { sshArgs = [] } = login;
  const configFile = join(home, "generated");
  writeFileSync(join(home, ".ssh/config"), userConfig, { mode: 0o600 });
  writeFileSync(configFile, sshConfig("node", sshArgs, home));
  const invocation = { configFile, logFile: join(home, "log"), controlPath: "/socket", master: true, preferred };
  const args = sshArguments({ ...invocation, login: { address: "localhost", sshArgs, ...login } });
  const lines = execFileSync("ssh", ["-G", ...args], { encoding: "utf8" }).split("\n");
  return Object.fromEntries(lines.map((line) => line.split(/ (.*)/)));
}

test("the defaults apply where the user says nothing, even after a block for other hosts", () => {
  const settings = resolved("Host other\n  Port 5");
  expect(settings).toMatchObject({ batchmode: "yes", connecttimeout: "15", serveraliveinterval: "10", port: "22" });
});

test("arguments beat the inventory, which beats ~/.ssh/config, which beats the defaults", () => {
  const config = "ConnectTimeout 3\nCiphers aes256-ctr\nUser config\nPort 1";
  expect(resolved(config)).toMatchObject({ connecttimeout: "3", ciphers: "aes256-ctr", user: "config" });
  expect(resolved(config, { user: "inventory", port: 2 }, ["ConnectTimeout=4"])).toMatchObject({
    connecttimeout: "4",
    user: "inventory",
    port: "2",
  });
  const sshArgs = ["-o", "ConnectTimeout=5", "-o", "Port=3"];
  expect(resolved(config, { sshArgs, port: 2 }, ["ConnectTimeout=4"])).toMatchObject({
    connecttimeout: "5",
    port: "3",
  });
});

test("a file named by -F takes the place of ~/.ssh/config, and still gets the defaults", () => {
  writeFileSync(join(home, "own"), "Host localhost\n  Port 7", { mode: 0o666 });
  for (const sshArgs of [["-F", "~/own"], [`-F${join(home, "own")}`]]) {
    expect(resolved("Port 1", { sshArgs })).toMatchObject({ port: "7", serveraliveinterval: "10" });
  }
  expect(() => sshConfig("node", ["-F", join(home, "absent")], home)).toThrow("cannot be read (ENOENT)");
});

test("the control options, the terminal and the remote command are kubekeel's", () => {
  const sshArgs = ["-o", "ControlMaster=auto", "-o", "ControlPersist=60s", "-S", "/theirs", "-tt"];
  expect(resolved("RemoteCommand tmux\nControlPath /theirs", { sshArgs })).toMatchObject({
    controlmaster: "true",
    controlpersist: "no",
    controlpath: "/socket",
    requesttty: "false",
  });
});

test.each(["fe80::1%eth0", "a-b.example", "i-0abc_1"])("%s is an address", (address) => {
  expect(() => checkLogin("node", { address, user: "CORP\\ann.b@example", sshArgs: [] })).not.toThrow();
});

test.each(["-v", "a b", "a;b", "$(a)", "a`b`", "a'", "a\nb", ""])("%j is neither an address nor a user", (text) => {
  expect(() => checkLogin("node", { address: text, sshArgs: [] })).toThrow("cannot be an SSH address");
  expect(() => checkLogin("node", { address: "a", user: text, sshArgs: [] })).toThrow("cannot be an SSH user");
});

test.each(["none", "sudo", "sudo-with-password"])("the login script for %s suits csh and fish", (escalation) => {
  expect(loginScript(escalation)).not.toMatch(/['\\!\n]/);
});
