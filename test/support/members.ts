import { expect } from "vitest";
import { members, type Options, onEach, watchCommand } from "./cluster.ts";
import type { TestLab } from "./lab.ts";

/** The lab's other release of etcd. */
export const olderEtcd = "3.4.23";

/** A setting that etcd cannot parse, and that kubekeel does not judge. */
export const fatalSetting = { etcd_extra_vars: { ETCD_MAX_WALS: "many" } };

/** The process of a member, which in a container is not its unit's main one. */
export function etcdProcess(unit = "etcd"): string {
  const port = unit === "etcd" ? 2380 : 2382;
  return `$(ss -Hltnp 'sport = ${port}' | grep -oP 'pid=\\K[0-9]+' | head -n 1)`;
}

export function memberIds(lab: TestLab, unit = "etcd"): Promise<string[]> {
  return onEach(lab, members, `echo ${etcdProcess(unit)}`);
}

export function countChanged(before: readonly string[], after: readonly string[]): number {
  return before.filter((value, index) => value !== after[index]).length;
}

/** Kills `apply` at the nth event of a step whose ID begins so. */
export async function killApply(options: Options, event: string, step: string, nth = 1): Promise<void> {
  let seen = 0;
  const { status, stderr } = await watchCommand(options, ({ type, id }, child) => {
    if (type === event && id.startsWith(step) && ++seen === nth) child.kill("SIGKILL");
  });
  expect(status, stderr).toBeNull();
}

export async function printJournals(lab: TestLab): Promise<void> {
  const script = "journalctl --no-pager -n 15 -u etcd -u etcd-events | cut -c 1-300";
  for (const host of members) console.log(host, (await lab.tryExec(host, script)).stdout);
}
