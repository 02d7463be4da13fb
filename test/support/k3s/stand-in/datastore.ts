// Which datastore a server uses, and those that it does not manage: an outside etcd, and SQLite.
import { existsSync, readFileSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";

import { Etcd } from "./etcd-client.ts";
import { type Machine, remembered } from "./machine.ts";
import { launch, log, until } from "./process.ts";

export interface Datastore {
  readonly client: Etcd;
  /** How the API server reaches it. */
  readonly apiFlags: Readonly<Record<string, string>>;
}

export type Choice = "resume" | "outside" | "join" | "found" | "sqlite";

export function databasePath({ dataDir }: Pick<Machine, "dataDir">, file: string): string {
  return join(dataDir, "server/db", file);
}

/** The first that fits. A server that was removed stays with embedded etcd, so without `server` it founds a cluster. */
export function chooseDatastore(machine: Pick<Machine, "dataDir" | "settings" | "token">): Choice {
  const { settings, token } = machine;
  const canJoin = settings.text("server") !== "" && token !== "";
  if (existsSync(databasePath(machine, "etcd/member/wal"))) {
    if (!existsSync(databasePath(machine, "etcd/tombstone"))) return "resume";
    return canJoin ? "join" : "found";
  }
  if (settings.text("datastore-endpoint")) return "outside";
  if (canJoin) return "join";
  if (!settings.isOn("cluster-init")) return "sqlite";
  if (settings.text("server")) throw new Error("token is required to join a cluster");
  return "found";
}

export function outsideEtcd({ settings }: Machine): Datastore {
  const endpoints = settings.text("datastore-endpoint");
  if (!/^https?:/.test(endpoints)) throw new Error("the stand-in has no SQL drivers: only etcd can be outside");
  const apiFlags: Record<string, string> = { "etcd-servers": endpoints };
  const credentials: Record<string, string> = {};
  for (const part of ["ca", "cert", "key"]) {
    const file = settings.text(`datastore-${part}file`);
    if (!file) continue;
    apiFlags[`etcd-${part}file`] = file;
    credentials[part] = readFileSync(file, "utf8");
  }
  return { client: new Etcd(endpoints.split(","), credentials), apiFlags };
}

export async function startPrivateEtcd(directory: string): Promise<Datastore & { stop(): Promise<void> }> {
  const url = "http://127.0.0.1:2399";
  const flags = {
    "data-dir": directory,
    "listen-client-urls": url,
    "advertise-client-urls": url,
    "listen-peer-urls": "http://127.0.0.1:2400",
    "heartbeat-interval": 20,
    "election-timeout": 100,
    "log-level": "error",
  };
  const stop = launch("etcd", { flags, stopSignal: "SIGTERM" });
  const client = new Etcd([url]);
  await until("Waiting for the database", () => client.list("/bootstrap"));
  return { client, apiFlags: { "etcd-servers": url }, stop };
}

/** An etcd on loopback plays SQLite's part. `state.db` has only a header, but the data is forgotten without it. */
export async function startSqlite(machine: Machine): ReturnType<typeof startPrivateEtcd> {
  const [stateFile, directory] = [databasePath(machine, "state.db"), databasePath(machine, "kine")];
  if (!existsSync(stateFile)) rmSync(directory, { recursive: true, force: true });
  const started = await startPrivateEtcd(directory);
  remembered(stateFile, () => "SQLite format 3".padEnd(4096, "\0"));
  return started;
}

export async function migrateFromSqlite(machine: Machine, { client }: Datastore): Promise<void> {
  const stateFile = databasePath(machine, "state.db");
  if (!existsSync(stateFile)) return;
  log("info", "Migrating content from sqlite to etcd");
  const sqlite = await startSqlite(machine);
  await Promise.all((await sqlite.client.list("/registry")).map(({ key, value }) => client.create(key, value)));
  await sqlite.stop();
  renameSync(stateFile, `${stateFile}.migrated`);
  rmSync(databasePath(machine, "kine"), { recursive: true });
}
