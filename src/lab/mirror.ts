import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { buildOnce, type Recipe } from "./cache.ts";
import { bash, type Context, run } from "./commands.ts";
import { withLock } from "./lock.ts";
import { balancers, containerd, etcd, kubernetes, podBasics } from "./mirror-recipes.ts";

export interface Mirror {
  readonly directory: string;
  /** The inventory's variables that choose what the mirror has, such as `etcd_version`. */
  readonly versions: Readonly<Record<string, string>>;
}

export function mirrorRecipes(kubernetesVersions: readonly string[]): Recipe[] {
  if (kubernetesVersions.length === 0) return [etcd, containerd];
  return [etcd, containerd, podBasics, balancers, ...kubernetesVersions.map(kubernetes)];
}

/** Builds what the cache lacks, and hard-links it into the one tree that all labs share. */
export async function fillMirror(
  kubernetesVersions: readonly string[],
  cache: string,
  context: Context,
): Promise<Mirror> {
  const directory = join(cache, "mirror");
  const versions: Record<string, string> = {};
  if (kubernetesVersions[0]) versions.kube_version = kubernetesVersions[0];

  for (const recipe of mirrorRecipes(kubernetesVersions)) {
    const part = await buildOnce(recipe, cache, context);
    const link = bash('cp --recursive --link --force --no-target-directory "$part/files" "$directory"');
    await withLock(`${directory}.lock`, context, () => run("fill the mirror", link, context, { part, directory }));
    for (const line of (await readFile(join(part, "versions"), "utf8")).split("\n")) {
      const [variable, version] = line.split(" ");
      if (variable && version) versions[variable] = version;
    }
  }
  return { directory, versions };
}
