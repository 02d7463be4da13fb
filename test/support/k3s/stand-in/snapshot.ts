import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { databasePath } from "./datastore.ts";
import { dataDirOf, nodeNameOf } from "./machine.ts";
import { log, programPath } from "./process.ts";
import type { Settings } from "./settings.ts";

export function saveSnapshot(settings: Settings): void {
  const dataDir = dataDirOf(settings);
  if (!existsSync(databasePath({ dataDir }, "etcd/member/wal"))) throw new Error("etcd datastore disabled");
  const directory =
    settings.text("dir") || settings.text("etcd-snapshot-dir") || databasePath({ dataDir }, "snapshots");
  const name = `${settings.text("name") || "on-demand"}-${nodeNameOf(settings)}-${Math.floor(Date.now() / 1000)}`;
  const tls = ["--cacert=server-ca.crt", "--cert=client.crt", "--key=client.key"];
  mkdirSync(directory, { recursive: true, mode: 0o700 });
  execFileSync(
    programPath("etcdctl"),
    ["--endpoints=https://127.0.0.1:2379", ...tls, "snapshot", "save", join(directory, name)],
    { cwd: join(dataDir, "server/tls/etcd"), stdio: "pipe", timeout: 60_000 },
  );
  log("info", `Snapshot ${name} saved.`);
}
