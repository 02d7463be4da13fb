import { execFile } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { onTestFinished } from "vitest";
import { KubekeelError } from "../../../src/errors.ts";
import { loadInventory } from "../../../src/inventory/load.ts";

/** Writes files into a directory that lasts as long as the test. A file that starts with `#!` is executable. */
export function writeTree(files) {
  const root = mkdtempSync(join(tmpdir(), "kubekeel-inventory-"));
  onTestFinished(() => rmSync(root, { recursive: true, force: true }));
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), content, { mode: String(content).startsWith("#!") ? 0o755 : 0o644 });
  }
  return root;
}

/** Loads the first of the files as the inventory. */
export function load(files, options = {}) {
  return loadInventory({ cwd: writeTree(files), inventory: Object.keys(files)[0], ...options });
}

/** The first problem of the coded error that the action ends in. */
export async function problemOf(action) {
  try {
    await action();
  } catch (error) {
    if (error instanceof KubekeelError) return error.problems[0];
    throw error;
  }
  throw new Error("expected a refusal");
}

/** Seeded, so that a failure can be run again. KUBEKEEL_SEED tries other inputs. */
export function randomSource(seed) {
  let state = seed + Number(process.env.KUBEKEEL_SEED ?? 0) * 7919;
  const below = (bound) => {
    state = (state + 0x9e3779b9) | 0;
    const mixed = Math.imul(state ^ (state >>> 16), 0x21f0aaad);
    const stirred = Math.imul(mixed ^ (mixed >>> 15), 0x735a2d97);
    return ((stirred ^ (stirred >>> 15)) >>> 0) % bound;
  };
  const pick = (choices) => choices[below(choices.length)];
  const some = (most, make) => Array.from({ length: below(most + 1) }, (_, index) => make(index));
  /** Inserts, drops or replaces a few characters. */
  const mutate = (text, fragments) => {
    let mutated = text;
    for (let edits = 1 + below(3); edits > 0; edits--) {
      const at = below(mutated.length + 1);
      mutated = mutated.slice(0, at) + pick(["", ...fragments]) + mutated.slice(at + below(3));
    }
    return mutated;
  };
  return { below, pick, some, mutate, chance: (percent) => below(100) < percent };
}

export const ansibleBin = resolve(import.meta.dirname, "../../../node_modules/.cache/tools/ansible/bin");
/** scripts/setup.sh installs it. */
export const hasAnsible = existsSync(join(ansibleBin, "ansible-inventory"));

/** The output of one of Ansible's commands, or undefined if it fails. */
export function runAnsible(command, args, cwd) {
  const env = {
    PATH: `${ansibleBin}:/usr/bin:/bin`,
    HOME: cwd,
    LC_ALL: "C.UTF-8",
    ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED: "true",
    ANSIBLE_DISPLAY_FAILED_STDERR: "true",
  };
  return new Promise((done) => {
    execFile(join(ansibleBin, command), args, { cwd, env, maxBuffer: 1 << 28, timeout: 55_000 }, (error, stdout) =>
      done(error ? undefined : stdout),
    );
  });
}

const playbook = `
- hosts: node1
  gather_facts: false
  tasks:
    - set_fact: { answer: { value: "{{ templates[item] }}" } }
      loop: "{{ range(templates | length) | list }}"
      register: answers
      ignore_errors: true
      no_log: true
    - debug:
        msg: "<{{ answers.results | map(attribute='ansible_facts.answer', default='fails') | to_json | b64encode }}>"
`;

/** Renders templates for node1 with both, and gives those on which they disagree. */
export async function disagreements(templates, inventory) {
  const cwd = writeTree({
    "hosts.yml": inventory,
    "host_vars/node1.json": JSON.stringify({ templates }),
    "play.yml": playbook,
  });
  const output = await runAnsible("ansible-playbook", ["-i", "hosts.yml", "-c", "local", "play.yml"], cwd);
  const answers = JSON.parse(
    Buffer.from(/"<(.*)>"/.exec(output)[1], "base64")
      .toString()
      .replace(/(?<=[[ ])(?:NaN|-?Infinity)(?=[\]},])/g, "null"),
  );
  const extraVars = [Object.fromEntries(templates.map((template, index) => [`t${index}`, template]))];
  const loaded = await loadInventory({ cwd, inventory: "hosts.yml", extraVars });
  const variables = loaded.variables({ facts: () => ({}) })("node1");

  const compared = templates.map((template, index) => {
    const ansible = answers[index];
    try {
      return { template, ansible, kubekeel: { value: variables.get(`t${index}`) } };
    } catch (error) {
      if (!(error instanceof KubekeelError)) throw error;
      return { template, ansible, kubekeel: "fails", why: error.message };
    }
  });
  // Keys in order, and integers too large for a number as `JSON.parse` reads them.
  const sorted = (_, value) =>
    typeof value === "string" && /^-?\d{16,}$/.test(value)
      ? Number(value)
      : value?.constructor === Object
        ? Object.fromEntries(Object.entries(value).sort())
        : value;
  return {
    rendered: answers.filter((answer) => answer !== "fails").length,
    differing: compared.filter(
      ({ ansible, kubekeel }) => JSON.stringify(ansible, sorted) !== JSON.stringify(kubekeel, sorted),
    ),
  };
}
