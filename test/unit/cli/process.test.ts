import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import manifest from "../../../package.json" with { type: "json" };
import { sh } from "../../../src/ssh/quote.ts";

const directory = mkdtempSync(join(tmpdir(), "kubekeel-cli-"));
afterAll(() => rmSync(directory, { recursive: true }));

const node = (file) => [process.execPath, "--import=tsx", fileURLToPath(new URL(file, import.meta.url))];
const kubekeel = (...args) => [...node("../../../src/cli/main.ts"), ...args];
const scripted = (scenario) => [...node("scripted-change.ts"), JSON.stringify(scenario)];
const inShell = (script) => ["bash", "-o", "pipefail", "-c", script];
const inTerminal = (command) => ["script", "-qefc", sh`stty rows 20 cols 100; exec ${command}`, "/dev/null"];

function start([program, ...args], env = {}) {
  const child = spawn(program, args, { env: { PATH: process.env.PATH, HOME: directory, TERM: "xterm", ...env } });
  onTestFinished(() => void child.kill("SIGKILL"));
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) {
    child[name].setEncoding("utf8").on("data", (chunk) => {
      output[name] += chunk;
    });
  }
  const shows = (text) => expect.poll(() => output.stdout + output.stderr, { timeout: 30_000 }).toContain(text);
  return {
    child,
    shows,
    answer: (prompt, keys) => shows(prompt).then(() => child.stdin.write(keys)),
    ended: once(child, "close").then(([status]) => ({ status, ...output })),
  };
}

function run(command, input = "") {
  const { child, ended } = start(command);
  child.stdin.end(input);
  return ended;
}

const events = (stdout) =>
  stdout
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));

describe("arguments", () => {
  test("--version prints the package's", async () => {
    expect(await run(kubekeel("--version"))).toEqual({ status: 0, stdout: `${manifest.version}\n`, stderr: "" });
  });

  test("a command's help has its examples", async () => {
    expect((await run(kubekeel("backup", "list", "--help"))).stdout).toMatch(
      /Examples:\n {2}kubekeel backup list .*\n$/,
    );
  });

  test("bash completes commands and flags, and leaves the rest to files", async () => {
    const typed = ["re", "backup ''", "backup list -i x --fr", "plan -i ''", "completion z"];
    const script = `source <(${sh`${kubekeel("completion", "bash")}`})
try() { COMP_WORDS=(kubekeel "$@") COMP_CWORD=$#; _kubekeel; echo "\${COMPREPLY[*]}"; }
${typed.map((words) => `try ${words}`).join("\n")}`;
    const { stdout } = await run(inShell(script));
    expect(stdout.split("\n")).toEqual([
      "restart restore recover reset",
      "create list verify",
      "--from",
      "",
      "zsh",
      "",
    ]);
  });

  test("a wrong one is a coded error, as JSON too, that does not repeat its value", async () => {
    const { status, stdout, stderr } = await run(kubekeel("plan", "--json", "--password=hunter2"));
    expect(status).toBe(1);
    expect(JSON.parse(stdout)).toMatchObject({ type: "error", code: "usage", problems: [{ code: "usage" }] });
    expect(stderr).toContain("error [usage]: unknown option '--password'");
    expect(stdout + stderr).not.toContain("hunter2");
  });

  test("-i adds up under either spelling, -l narrows, and the flags of other commands are let through", async () => {
    const file = join(directory, "hosts");
    writeFileSync(file, "[etcd]\na\nb\n");
    const args = [
      "--list",
      "-i",
      file,
      "--inventory-file",
      "c,",
      "-l",
      "!b",
      "--key-file",
      "id",
      "--mirror",
      "m",
      "-K",
    ];
    const { status, stdout } = await run(kubekeel("inventory", ...args));
    expect(status).toBe(0);
    expect(JSON.parse(stdout)).toMatchObject({ etcd: { hosts: ["a"] }, ungrouped: { hosts: ["c"] } });
  });
});

describe("in a pipe", () => {
  test("the plan and the summary are results; warnings, progress and the failure are not", async () => {
    const { status, stdout, stderr } = await run(scripted({ flags: { yes: true }, failOn: "worker1" }));
    expect(status).toBe(1);
    expect(stdout).toContain(
      "prod: 7 steps on 4 hosts, 3 restarts.\nStopped after 1.5 s: 6 done, 1 failed, 0 not run.",
    );
    expect(stderr).toContain("warning [swap-enabled] cp1, cp2: swap is on\n");
    expect(stderr).toContain("[7/7] worker1: join: FAILED");
    expect(stderr).toContain("error [service-failed] worker1: it died\n  | a journal line\n  fix: look\n");
    expect(stdout + stderr).not.toContain("\x1b");
  });

  test("nothing runs without --yes, whatever is piped in", async () => {
    const { status, stdout } = await run(scripted({ flags: { json: true } }), "yes\n");
    expect(status).toBe(1);
    expect(events(stdout).slice(-2)).toMatchObject([{ type: "planned" }, { problems: [{ fix: "pass --yes" }] }]);
  });

  test("passwords are lines of the input", async () => {
    const flags = { yes: true, askPass: true, askBecomePass: true };
    expect((await run(scripted({ flags }), "ab\r\ncde\r\n")).stdout).toContain("lengths 2 and 3");
  });

  const large = scripted({ flags: { yes: true, json: true }, workers: 2000 });

  test("a slow reader gets every event", async () => {
    const { status, stdout } = await run(inShell(sh`${large} | { read -r; sleep 0.5; cat; }`));
    expect(status).toBe(0);
    expect(events(stdout).at(-1)).toMatchObject({ type: "finished", done: 2006 });
  });

  test("a reader that leaves early disturbs nothing, and a full disk is a failure", async () => {
    const early = await run(inShell(sh`${large} | head -1`));
    expect(early).toMatchObject({ status: 0, stderr: expect.not.stringMatching(/EPIPE|node:/) });
    const full = await run(inShell(sh`${kubekeel("--version")} >/dev/full`));
    expect(full).toMatchObject({ status: 1, stderr: expect.stringContaining("cannot be written (ENOSPC)") });
  });

  test("SIGTERM stops a run cleanly", async () => {
    const { child, shows, ended } = start(scripted({ flags: { yes: true }, stepMs: 600_000 }));
    await shows("waiting for health");
    child.kill("SIGTERM");
    expect(await ended).toMatchObject({ status: 1, stderr: expect.stringContaining("error [cancelled]") });
  });
});

describe.runIf(process.platform === "linux")("on a terminal", () => {
  test.each([
    [{}, "[y/N]", "y\r", 0, "Done: 7 steps"],
    [{}, "[y/N]", "\r", 1, "[declined]"],
    [{}, "[y/N]", "\x03", 1, "[cancelled]"],
    [{ reset: true }, "Type its name", "yes\r", 1, "[declined]"],
    [{ reset: true }, "Type its name", "prod\r", 0, "Done: 7 steps"],
  ])("%j asks %s, and on %j exits with %i", async (scenario, prompt, keys, status, said) => {
    const { answer, ended } = start(inTerminal(scripted(scenario)));
    await answer(prompt, keys);
    expect(await ended).toMatchObject({ status, stdout: expect.stringContaining(said) });
  });

  test("passwords are not echoed, and NO_COLOR leaves no colour", async () => {
    const flags = { yes: true, askPass: true, askBecomePass: true };
    const { answer, ended } = start(inTerminal(scripted({ flags })), { NO_COLOR: "1" });
    await answer("SSH password: ", "hunter2\r");
    await answer("sudo password", "\r");
    const { stdout } = await ended;
    expect(stdout).toContain("lengths 7 and 7");
    expect(stdout).not.toMatch(/hunter2|\[\d+m/);
  });

  test("the first Ctrl-C waits for the operation, and the second does not", async () => {
    const scenario = { flags: { yes: true }, stepMs: 600_000, stubborn: true };
    const { child, answer, shows, ended } = start(inTerminal(scripted(scenario)));
    await answer("0 of 7 steps", "\x03");
    await shows("Press Ctrl-C again");
    const again = setInterval(() => child.stdin.write("\x03", () => {}), 400);
    child.stdin.on("error", () => {});
    const result = await ended.finally(() => clearInterval(again));
    expect(result).toMatchObject({ status: 1, stdout: expect.stringContaining("Quit.") });
  });
});
