import { existsSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { loadSharedLocally } from "./bootstrap.ts";
import type { Certificates } from "./certificates.ts";
import { databasePath } from "./datastore.ts";
import { type Machine, readIfThere, write } from "./machine.ts";
import { EmbeddedMember } from "./member.ts";
import { log } from "./process.ts";
import { parseToken } from "./token.ts";

export const resetFlag = (machine: Machine): string => databasePath(machine, "reset-flag");

/** Leaves this server the only member, with its own data or a snapshot's.  */
export async function resetCluster(machine: Machine, certificates: Certificates, names: string[]): Promise<void> {
  const { settings, dataDir } = machine;
  const snapshot = settings.text("cluster-reset-restore-path");
  if (settings.text("server")) {
    throw new Error(
      "cannot perform cluster-reset while server URL is set - remove server from configuration before resetting",
    );
  }
  if (existsSync(resetFlag(machine))) {
    throw new Error(
      `cluster-reset was successfully performed, please remove the cluster-reset flag and start k3s normally, if you need to perform another cluster reset, you must first manually delete the ${resetFlag(machine)} file`,
    );
  }
  const tokenFile = join(dataDir, "server/token");
  const token = machine.token || readIfThere(tokenFile)?.trim();
  if (!token) throw new Error(`${tokenFile} does not exist, please pass --token to complete the restoration`);
  if (snapshot && settings.isOn("etcd-s3")) throw new Error("the stand-in cannot fetch a snapshot from S3");
  if (snapshot && !existsSync(snapshot)) throw new Error(`etcd: snapshot path does not exist: ${snapshot}`);

  const directory = databasePath(machine, "etcd");
  if (snapshot && existsSync(directory)) renameSync(directory, `${directory}-old-${Math.floor(Date.now() / 1000)}`);
  for (const file of ["name", "tombstone"]) rmSync(join(directory, file), { force: true });
  const member = new EmbeddedMember(machine, certificates);
  if (snapshot) member.restore(snapshot);

  const { password } = parseToken(token);
  certificates.reconcile((await loadSharedLocally(machine, password)) ?? {}, { overwrites: true });
  await certificates.ensureLeaves(names);
  await member.forgetPeers();
  write(resetFlag(machine), "");
  log("info", "Managed etcd cluster membership has been reset, restart without --cluster-reset flag now.");
}
