import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { bash, type Command, type Context, type Environment, run } from "./commands.ts";
import { withLock } from "./lock.ts";

export interface Recipe {
  readonly name: string;
  /** Completes "Building …". */
  readonly title: string;
  /** Runs in an empty scratch directory and fills `$out`. It may use `$arch`, and `$debian` for the archive's URL. */
  readonly script: string;
  readonly variables?: Environment;
}

const preamble = `
arch=${process.arch === "arm64" ? "arm64" : "amd64"}
debian=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n '/^http/{p;q}' || true)
[[ $debian ]] || debian=http://deb.debian.org/debian
cd "$scratch"
out=$scratch/out
`;

// A build mounts /dev and /proc in its scratch directory. In namespaces of its own, that end with this process,
// it leaves no mount behind for a later clean-up to delete through.
const isolated: Command = [
  "setpriv",
  "--pdeathsig=KILL",
  ...["unshare", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child"],
];

/** Where the recipe's result is kept. A changed recipe gets a new place, so no running lab loses its files. */
export function resultOf(recipe: Recipe, cache: string): string {
  const digest = createHash("sha256").update(JSON.stringify([recipe.script, recipe.variables]));
  return join(cache, `${recipe.name}-${digest.digest("hex").slice(0, 10)}`);
}

/** Builds unless the cache has the result. That appears by one rename, so it is whole or absent. */
export async function buildOnce(recipe: Recipe, cache: string, context: Context): Promise<string> {
  const result = resultOf(recipe, cache);
  if (existsSync(result)) return result;

  await withLock(join(cache, `${recipe.name}.lock`), context, async () => {
    if (existsSync(result)) return;
    context.onProgress?.(`Building ${recipe.title} (once)`);
    const scratch = join(cache, `${recipe.name}.partial`);
    const clear = (): Promise<void> => rm(scratch, { recursive: true, force: true, maxRetries: 5 });
    await clear();
    await mkdir(join(scratch, "out"), { recursive: true });
    try {
      const script = `${preamble}${recipe.script}\nsync --file-system "$out"`;
      await run(`build ${recipe.title}`, [...isolated, ...bash(script)], context, { ...recipe.variables, scratch });
      await rename(join(scratch, "out"), result);
    } finally {
      await clear();
    }
  });
  return result;
}
