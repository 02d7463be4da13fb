import { spawn } from "node:child_process";
import { type FileHandle, mkdir, open, rm, stat } from "node:fs/promises";
import { dirname } from "node:path";
import { type Context, labFailure, type Outcome, outcomeOf, toolEnvironment } from "./commands.ts";
import { ignoring } from "./files.ts";

/** Runs `work` while no other process holds `path`. The kernel frees the lock if the holder dies. */
export async function withLock<T>(path: string, context: Context, work: () => Promise<T>): Promise<T> {
  await mkdir(dirname(path), { recursive: true, mode: 0o700 });
  for (;;) {
    const file = await open(path, "a");
    try {
      await acquire(file, path, context);
      // The last holder deleted the file, and a lock on a deleted file keeps nobody out.
      const current = await stat(path).catch(ignoring("ENOENT"));
      if (current?.ino === (await file.stat()).ino) return await work().finally(() => rm(path, { force: true }));
    } finally {
      await file.close();
    }
  }
}

async function acquire(file: FileHandle, path: string, context: Context): Promise<void> {
  if ((await flock(file, ["--nonblock"], context)).succeeded) return;
  context.onProgress?.("Waiting for another run to finish");
  const { succeeded, output } = await flock(file, [], context);
  if (!succeeded) throw labFailure(`could not lock ${path}`, output);
}

/** The lock belongs to the open file, so it stays after `flock` has exited. */
function flock(file: FileHandle, flags: readonly string[], context: Context): Promise<Outcome> {
  const env = toolEnvironment(context);
  return outcomeOf(spawn("flock", [...flags, "3"], { env, stdio: ["ignore", "ignore", "pipe", file.fd] }), context);
}
