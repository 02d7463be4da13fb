import type { Chunks } from "../artifacts/chunks.ts";
import type { BackupManifest } from "../backup/format.ts";
import { gatherSecrets } from "../backup/gather-secrets.ts";
import { readRecipients } from "../backup/keys.ts";
import { formatBackupName } from "../backup/names.ts";
import { noteBackup } from "../backup/note.ts";
import { openPlace, type Place, prunePlace } from "../backup/place.ts";
import { type Draft, writeBackup } from "../backup/write.ts";
import { readKeepers } from "../cluster/backup/keepers.ts";
import { findSource, type StoreSource } from "../cluster/backup/source.ts";
import type { Fleet } from "../cluster/fleet.ts";
import { warnOfGaps } from "../cluster/foreign/risks.ts";
import type { RecordedCluster, RecordedHost } from "../cluster/recorded.ts";
import { checkHalted } from "../cluster/revival/marks.ts";
import { KubekeelError, refuseIfAny } from "../errors.ts";
import { presentVersion } from "../host/programs.ts";
import { checkBackupPause } from "../k3s/rotation/backups.ts";
import type { ClusterOptions } from "./options.ts";
import { withFleet } from "./session.ts";

export interface BackupCreateOptions extends ClusterOptions {
  /** A directory on this machine, or `s3://BUCKET/FOLDER`. Default: `kubekeel_backup_to`. */
  readonly to?: string;
  /** age's public keys. Default: `kubekeel_backup_recipients`. */
  readonly recipients?: readonly string[];
  /** Files with one such key on each line. */
  readonly recipientsFiles?: readonly string[];
  /** Writes a plain tar, to S3 too, whatever recipients the inventory has. */
  readonly unencrypted?: boolean;
  /** Removes all but so many of this cluster's backups there. Default: `kubekeel_backup_keep`, in the inventory's own place. */
  readonly keep?: number;
}

export interface CreatedBackup {
  /** For `--from`. */
  readonly location: string;
  readonly size: number;
  readonly encrypted: boolean;
  readonly manifest: BackupManifest;
  /** The names of the older backups that were removed. */
  readonly removed: readonly string[];
}

/** Saves the cluster's data and keys in one archive. It takes no lock, and makes do with the hosts that answer. */
export function backupCreate(options: BackupCreateOptions): Promise<CreatedBackup> {
  return withFleet(options, async (fleet) => {
    const { place, recipients, keep } = await readDestination(fleet, options);
    const cluster = await readKeepers(fleet);
    refuseIfAny(cluster.hosts.length === 0 ? cluster.problems : checkHalted(cluster.hosts));
    refuseIfAny(checkBackupPause(cluster.hosts));
    const source = await findSource(fleet, cluster.hosts);
    const draft = draftOf(cluster, source);
    const warnings = [
      ...cluster.problems,
      source.doubt,
      ...warnOfGaps(cluster.hosts, source.etcdVersion ? [source.etcdVersion] : []),
    ];
    for (const problem of warnings) if (problem) fleet.emit({ type: "warning", problem });

    const { created, record, host } = draft;
    const encrypted = recipients.length > 0;
    const name = formatBackupName({ cluster: record.cluster, created, encrypted });
    const { size, manifest } = await store(place, name, draft, recipients);
    const note = { name, place: place.label, created };
    if (!source.host.found) await noteBackup(fleet.connectionTo(host), note).catch(() => undefined);
    const location = `${place.label.replace(/\/$/, "")}/${name}`;
    const removed = await prunePlace(place, name, source.doubt ? undefined : keep).catch((error: unknown) => {
      if (!(error instanceof KubekeelError)) throw error;
      const [problem] = error.problems;
      throw new KubekeelError({ ...problem, cause: `${problem.cause}; the new backup, ${location}, is good` });
    });
    return { location, size, encrypted, manifest, removed };
  });
}

async function readDestination(
  { source, signal }: Fleet,
  options: BackupCreateOptions,
): Promise<{ place: Place; recipients: readonly string[]; keep?: number }> {
  const usage = (cause: string, fix: string): KubekeelError => new KubekeelError({ code: "usage", cause, fix });
  const settings = source.backup();
  const { to = settings.to, unencrypted, env, cwd } = options;
  // The inventory's retention, and its consent to a plain archive, are for its own place.
  const own = to === settings.to ? settings : undefined;
  const keep = options.keep ?? own?.keep;
  if (to === undefined)
    throw usage("no place was named, and kubekeel_backup_to is not set", "pass --to DIR or --to s3://…");
  if (keep !== undefined && !(Number.isInteger(keep) && keep >= 1)) {
    throw usage(`keep is ${keep}`, "give a whole number from 1 up");
  }
  const given = await readRecipients(options.recipients, options.recipientsFiles, cwd);
  if (unencrypted && given.length > 0) throw usage("--unencrypted contradicts the recipients", "leave one of them out");
  const recipients = unencrypted || given.length > 0 ? given : await readRecipients(settings.recipients);

  const place = await openPlace(to, { s3: settings.s3, env, cwd, signal });
  const mayBePlain = unencrypted || own?.unencrypted;
  if (place.isRemote && recipients.length === 0 && !mayBePlain) {
    const cause = `the backup holds the cluster's keys and Secrets, and would go to ${place.label} unencrypted`;
    throw usage(cause, "pass --recipient with a key from `age-keygen`, or --unencrypted if that is meant");
  }
  return { place, recipients, keep };
}

function draftOf({ hosts, problems }: RecordedCluster, { host, etcdVersion, open }: StoreSource): Draft {
  const secrets = gatherSecrets(hosts, problems);
  // Only such a host's record has the cluster's subnets and the like.
  const isControlPlane = ({ record }: RecordedHost): boolean => record.roles.includes("control-plane");
  const witness = [host, ...hosts].find(isControlPlane) ?? host;
  const [kubernetes, k3s] = ["kubelet", "k3s"].map((program) => presentVersion(witness, program));
  const versions = { etcd: etcdVersion, kubernetes, k3s, ...witness.found?.versions };
  const created = new Date().toISOString();
  return { created, host: host.name, versions, record: witness.record, secrets, openStore: open };
}

async function store(
  place: Place,
  name: string,
  draft: Draft,
  recipients: readonly string[],
): Promise<Pick<CreatedBackup, "size" | "manifest">> {
  let size = 0;
  const manifests: BackupManifest[] = [];
  async function* counted(): Chunks {
    for await (const chunk of writeBackup(draft, recipients, (manifest) => manifests.push(manifest))) {
      size += chunk.length;
      yield chunk;
    }
  }
  await place.write(name, counted());
  const [manifest] = manifests;
  if (!manifest) throw new Error("the place did not read the backup to its end");
  return { size, manifest };
}
