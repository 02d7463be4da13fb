// k3s's "bootstrap data": the files that all servers share, kept in the datastore under a key that the password names.
import { execFileSync } from "node:child_process";
import { rmSync } from "node:fs";
import type { SharedFiles } from "./certificates.ts";
import { databasePath, startPrivateEtcd } from "./datastore.ts";
import type { Etcd } from "./etcd-client.ts";
import type { Machine } from "./machine.ts";
import { programPath, until } from "./process.ts";
import { sha256 } from "./token.ts";

const keyOf = (password: string): Buffer => Buffer.from(`/bootstrap/${sha256(password).slice(0, 12)}`);

/** Nothing, if no server has stored any yet. */
export async function loadShared(client: Etcd, password: string): Promise<SharedFiles | undefined> {
  const stored = await client.list("/bootstrap");
  const own = stored.find(({ key }) => key.equals(keyOf(password)));
  if (stored.length > 0 && !own) throw new Error("bootstrap data already found and encrypted with different token");
  return own && JSON.parse(own.value.toString());
}

/** The first server stores its files. Resolves to those that the datastore then has. */
export async function shareThrough(client: Etcd, files: SharedFiles, password: string): Promise<SharedFiles> {
  await until("Failed to test data store connection", async () => {
    if ((await client.list("/bootstrap")).length > 0) return;
    await client.create(keyOf(password), Buffer.from(JSON.stringify(files)));
  });
  return (await loadShared(client, password)) ?? files;
}

export async function saveShared(client: Etcd, files: SharedFiles, password: string, former = password): Promise<void> {
  await loadShared(client, former);
  await client.call("KV/Put", { key: keyOf(password), value: Buffer.from(JSON.stringify(files)) });
  if (former !== password) await client.call("KV/DeleteRange", { key: keyOf(former) });
}

/** From a copy of the member's data, since the member cannot start without the CAs. */
export async function loadSharedLocally(machine: Machine, password: string): Promise<SharedFiles | undefined> {
  const copy = databasePath(machine, "etcd-tmp");
  rmSync(copy, { recursive: true, force: true });
  restoreSnapshot(databasePath(machine, "etcd/member/snap/db"), copy, ["--skip-hash-check"]);
  const { client, stop } = await startPrivateEtcd(copy);
  try {
    return await loadShared(client, password);
  } finally {
    await stop();
    rmSync(copy, { recursive: true });
  }
}

export function restoreSnapshot(snapshot: string, directory: string, flags: readonly string[]): void {
  const args = ["snapshot", "restore", snapshot, `--data-dir=${directory}`, ...flags];
  execFileSync(programPath("etcdutl"), args, { stdio: "pipe" });
}
