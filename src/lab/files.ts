import { readdir, readFile } from "node:fs/promises";

/** A rejection handler that turns the given system errors into `undefined`. */
export function ignoring(...codes: readonly string[]): (error: NodeJS.ErrnoException) => undefined {
  return (error) => {
    if (error.code === undefined || !codes.includes(error.code)) throw error;
    return undefined;
  };
}

export function readIfPresent(path: string): Promise<string | undefined> {
  return readFile(path, "utf8").catch(ignoring("ENOENT"));
}

/** The names in a directory; none if it is absent. */
export async function namesIn(directory: string): Promise<string[]> {
  return (await readdir(directory).catch(ignoring("ENOENT"))) ?? [];
}
