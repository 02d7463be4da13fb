import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { wantedTimerFiles } from "../../src/backup/timer/files.ts";
import { timerPaths } from "../../src/backup/timer/layout.ts";

export const cluster = { id: "0123456789abcdef", name: "prod", distribution: "k3s" };

/** The timer's script for a k3s server with SQLite, with all its paths moved below `root`. */
export async function localTimer(root: string, settings, database = Buffer.from("SQLite format 3\0")) {
  const layout = { members: [], k3s: { role: "server", dataDir: join(root, "k3s") } };
  const host = { name: `it's "one"`, layout, spec: { proxyEnvironment: {} }, files: new Map() };
  const schedule = { intervalSeconds: 3600, recipients: [], cluster, versions: { k3s: "1.33.4+k3s1" }, ...settings };
  const duty = { host, store: { sqlite: join(root, "k3s/state.db") }, copied: [] };
  async function put(path: string, content: string | Buffer) {
    await mkdir(dirname(join(root, path)), { recursive: true });
    await writeFile(join(root, path), content);
  }
  for (const { path, content } of wantedTimerFiles(schedule, duty)) {
    await put(path, content.replace(/\/(etc|var\/lib)\/kubekeel\//g, `${root}$&`));
  }
  await put("var/lib/kubekeel/record.json", JSON.stringify({ format: 1, cluster, layout, roles: [], settings: {} }));
  await put("k3s/server/token", "the token\n");
  await put("k3s/state.db", database);
  return {
    put,
    async run(...args: string[]) {
      const child = spawn("bash", [join(root, timerPaths.script), ...args], { stdio: ["ignore", "ignore", "pipe"] });
      const [said, [status]] = await Promise.all([text(child.stderr), once(child, "close")]);
      return { status, said };
    },
  };
}
