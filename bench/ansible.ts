import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import type { TestLab } from "../test/support/lab.ts";
import { describe, median, row, secondsOf, timed } from "./measure.ts";

export const ansibleTools = resolve(import.meta.dirname, "../node_modules/.cache/tools/ansible/bin");
const baseline = join(import.meta.dirname, "baseline");

/** Like each run of kubekeel, it starts with no connection open. */
export async function playbook(lab: TestLab, name: string, inventory: string, variables: object = {}) {
  const home = await mkdtemp(join(tmpdir(), "ansible-"));
  const environment = [`ANSIBLE_CONFIG=${baseline}/ansible.cfg`, `ANSIBLE_HOME=${home}`, "LC_ALL=C.UTF-8"];
  // Ansible wants pipes that block, and Node.js gives its children others.
  const command = ["bash", "-o", "pipefail", "-c", '"$@" </dev/null 2>&1 | cat', "bash", "env", ...environment];
  const flags = ["-i", inventory, "-e", JSON.stringify({ mirror: lab.mirror, ...variables })];
  try {
    return await timed(lab, [...command, join(ansibleTools, "ansible-playbook"), ...flags, join(baseline, name)]);
  } finally {
    await rm(home, { recursive: true, force: true });
  }
}

export function reportAgainstAnsible(
  own: readonly { seconds: number }[],
  theirs: readonly { seconds: number }[],
  target: number,
): void {
  row("kubekeel", describe(secondsOf(own), "s"));
  row("the playbook", describe(secondsOf(theirs), "s"));
  row("times as fast", (median(secondsOf(theirs)) / median(secondsOf(own))).toFixed(1), `at least ${target}`);
}
