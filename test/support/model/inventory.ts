import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { loadInventory } from "../../../src/inventory/load.ts";
import type { Variables } from "../../../src/inventory/types.ts";
import { type ClusterSource, readCluster } from "../../../src/spec/read.ts";
import { memo } from "./memo.ts";

export interface ModelInventory {
  /** Kubespray's groups. */
  readonly groups: Readonly<Record<string, readonly string[]>>;
  readonly variables: Variables;
  readonly hostVariables?: Readonly<Record<string, Variables>>;
}

export const sourceOf = memo(
  async ({ groups, variables, hostVariables = {} }: ModelInventory): Promise<ClusterSource> => {
    const cwd = mkdtempSync(join(tmpdir(), "kubekeel-model-"));
    try {
      const hosts = (names) => Object.fromEntries(names.map((name) => [name, hostVariables[name] ?? {}]));
      const children = Object.fromEntries(
        Object.entries(groups).map(([group, names]) => [group, { hosts: hosts(names) }]),
      );
      writeFileSync(join(cwd, "hosts.json"), JSON.stringify({ all: { children } }));
      const source = readCluster(await loadInventory({ inventory: "hosts.json", cwd, extraVars: [variables] }), {});
      const resolve = memo(({ facts, ...seen }) => source.resolve({ ...seen, facts: new Map(facts) }));
      return { ...source, resolve: (seen) => resolve({ ...seen, facts: [...seen.facts] }) };
    } finally {
      rmSync(cwd, { recursive: true });
    }
  },
);
