import { entryOf } from "./template/builtin.ts";
import { Failure } from "./template/failure.ts";
import { LazyMapping, type Py } from "./template/values.ts";
import type { Value, Variables } from "./types.ts";

// Interfaces may have any name, so every `ansible_*` name is taken for a fact, but for these kinds.
const notFacts =
  /^ansible_(?:(?:ssh|become|sudo|su|winrm|psrp|paramiko|shell|remote|play|role|parent|loop|async|network|httpapi|scp|sftp|control|private_key|host_key)(?:_|$)|(?:host|port|user|password|connection|timeout|pipelining|executable|limit|version|verbosity|forks|check_mode|diff_mode|run_tags|skip_tags|group_priority|config_file|search_path|managed|\w+_interpreter)$)/;

/** Whether a name that the inventory does not set could be a fact. */
export function mayBeFact(name: string): boolean {
  return name.startsWith("ansible_") && !notFacts.test(name);
}

/** It is not merely undefined: `default` must not hide that the answer would differ once the host is seen. */
export function needsFacts(name: string): Failure {
  return new Failure(
    "template-needs-facts",
    `${name} is a fact, which only the host can tell`,
    "run a command that connects to the hosts, such as `plan`",
  );
}

/** What a host reports is never a template. */
export function factValue(value: Value): Py {
  if (typeof value === "number" && Number.isInteger(value)) return BigInt(value);
  if (value === null || typeof value !== "object") return value;
  if (Array.isArray(value)) return value.map(factValue);
  const get = (key: unknown): Py | undefined => {
    const item = entryOf(value as Variables, String(key));
    return item === undefined ? undefined : factValue(item);
  };
  return new LazyMapping(() => Object.keys(value), get);
}
