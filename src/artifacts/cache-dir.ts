import { homedir } from "node:os";
import { join } from "node:path";

export function defaultCacheDir(env: Readonly<Record<string, string | undefined>>): string {
  return join(env.XDG_CACHE_HOME || join(env.HOME || homedir(), ".cache"), "kubekeel");
}
