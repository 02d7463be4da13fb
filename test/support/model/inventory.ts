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
}

export const sourceOf = memo(async ({ groups, variables }: ModelInventory): Promise<ClusterSource> => {
  const cwd = mkdtempSync(join(tmpdir(), "kubekeel-model-"));
  try {
    const sections = Object.entries(groups).map(([group, hosts]) => `[${group}]\n${hosts.join("\n")}\n`);
    writeFileSync(join(cwd, "hosts"), sections.join(""));
    const source = readCluster(await loadInventory({ inventory: "hosts", cwd, extraVars: [variables] }), {});
    const resolve = memo((facts, remembered) => source.resolve({ facts: new Map(facts), remembered }));
    return { ...source, resolve: ({ facts, remembered }) => resolve([...facts], remembered) };
  } finally {
    rmSync(cwd, { recursive: true });
  }
});
