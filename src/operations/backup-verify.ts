import { minorOf } from "../artifacts/upgrade-paths.ts";
import { fetchBackup } from "../backup/fetch.ts";
import type { BackupManifest } from "../backup/format.ts";
import type { OpenBackup } from "../backup/open.ts";
import { type HashVerdict, judgeTrial, tryRestoring } from "../backup/trial.ts";
import { readKeepers } from "../cluster/backup/keepers.ts";
import type { Fleet } from "../cluster/fleet.ts";
import { lineageOf } from "../cluster/identity.ts";
import { membersOn, type RecordedCluster, type RecordedHost } from "../cluster/recorded.ts";
import { probeRecordedEtcd } from "../cluster/recorded-etcd.ts";
import { orderSteps } from "../engine/graph.ts";
import { KubekeelError, refuseIfAny } from "../errors.ts";
import { isLeader } from "../etcd/health.ts";
import { etcdToolsOn, etcdToolsVersion } from "../etcd/tools.ts";
import type { ApplyOptions } from "./options.ts";
import { lockHolder, withFleet } from "./session.ts";
import { runStages } from "./stages.ts";

const command = "backup verify";

export interface BackupVerifyOptions extends Omit<ApplyOptions, "prune" | "confirm"> {
  /** A backup or a bare snapshot; or a directory or `s3://BUCKET/FOLDER`, for its newest. Default: `kubekeel_backup_to`. */
  readonly from?: string;
  /** Files of age's secret keys. */
  readonly identities?: readonly string[];
}

export interface VerifiedBackup {
  readonly location: string;
  /** Null for a bare snapshot. */
  readonly manifest: BackupManifest | null;
  /** The names of the keys and tokens in it. */
  readonly secrets: readonly string[];
  /** Null for SQLite, which only k3s can open. */
  readonly restored: { readonly host: string; readonly revision: number; readonly hash: HashVerdict } | null;
}

/** Checks a backup's every byte, then restores it into a scratch etcd beside a member. The cluster is not touched. */
export function backupVerify(options: BackupVerifyOptions): Promise<VerifiedBackup> {
  return withFleet(options, async (fleet) => {
    const cluster = await readKeepers(fleet);
    const clusterIds = lineageOf(cluster.hosts);
    const backup = await fetchBackup(fleet, options.from, { ...options, clusterIds });
    try {
      const { name: location, manifest = null, secrets, store } = backup;
      const restored = store.kind === "etcd" ? await restoreBeside(fleet, cluster, backup, options) : null;
      return { location, manifest, secrets: [...secrets.keys()], restored };
    } finally {
      await backup.close();
    }
  });
}

async function restoreBeside(
  fleet: Fleet,
  { hosts, problems }: RecordedCluster,
  backup: OpenBackup,
  options: BackupVerifyOptions,
): Promise<VerifiedBackup["restored"]> {
  if (hosts.some(({ found }) => found)) {
    const cause = "its checksums match, but it was not restored: that writes to a host, and another tool built these";
    const fix = "to try it, `kubekeel restore` it onto spare hosts";
    throw new KubekeelError({ code: "backup-unverified", at: { file: backup.name }, cause, fix });
  }
  const host = await chooseHost(fleet, hosts);
  if (!host) {
    const cause = `its checksums match, but it was not restored and its hash not compared: no member's host${options.limit ? " within --limit" : ""} answers`;
    const fix = "run the command again when one does; `kubekeel restore` needs none";
    throw new KubekeelError({ code: "backup-unverified", at: { file: backup.name }, cause, fix }, ...problems);
  }
  for (const problem of problems) fleet.emit({ type: "warning", problem });

  const [has, wanted] = [etcdToolsVersion(host), backup.manifest?.versions.etcd];
  const willDo = has && wanted && minorOf(has) === minorOf(wanted);
  const { folder, steps } = etcdToolsOn(host, host.record.layout, willDo ? has : wanted);
  if (steps.length > 0) {
    refuseIfAny((await fleet.survey(lockHolder(command), new Set([host.name]))).failures);
    await runStages(fleet, command, options, async () => ({ steps: orderSteps(steps) }));
    fleet.unlock(host.name);
  }
  const trial = await tryRestoring(fleet.connectionTo(host.name), folder, backup, fleet.signal);
  return { host: host.name, revision: trial.revision, hash: judgeTrial(backup.name, backup.manifest?.store, trial) };
}

/** Not the leader's, whose disk every write waits for. The member itself need not run. */
async function chooseHost(fleet: Fleet, hosts: readonly RecordedHost[]): Promise<RecordedHost | undefined> {
  const candidates = hosts.filter((host) => fleet.chosen.has(host.name) && membersOn(host).length > 0);
  if (candidates.length < 2) return candidates[0];
  const [main] = (await probeRecordedEtcd(candidates, fleet.channels, Date.now())).clusters;
  const leader = main?.members.find(({ health }) => isLeader(health))?.host;
  const others = candidates.filter((host) => host !== leader);
  return others.find((host) => etcdToolsVersion(host)) ?? others[0];
}
