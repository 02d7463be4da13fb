import { execFile } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import type { Machine } from "./machine.ts";
import { programPath, release, repeat } from "./process.ts";

/** Applies each file of `server/manifests` when it is new or has changed. */
export function deployManifests({ dataDir, settings }: Machine, kubeconfig: string): void {
  const directory = join(dataDir, "server/manifests");
  const kubectl = programPath(`${release.replace(/\+.*/, "")}/kubectl`);
  const applied = new Map<string, string>();
  mkdirSync(directory, { recursive: true, mode: 0o700 });

  repeat("Failed to process config", 2_000, async () => {
    for (const file of readdirSync(directory, { recursive: true, encoding: "utf8" }).sort()) {
      const path = join(directory, file);
      const name = /^(.*)\.(ya?ml|json)$/.exec(file)?.[1];
      if (!name || existsSync(`${path}.skip`) || settings.items("disable").includes(name)) continue;
      const content = readFileSync(path, "utf8");
      if (applied.get(path) === content) continue;
      // A file that fails is not tried again, and keeps no other waiting: k3s's own kinds are unknown here.
      applied.set(path, content);
      await promisify(execFile)(kubectl, ["--kubeconfig", kubeconfig, "apply", "--validate=false", "-f", path]);
    }
  });
}
