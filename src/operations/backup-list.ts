import { backupsAmong } from "../backup/names.ts";
import { openPlace, pointingToHosts } from "../backup/place.ts";
import { mask } from "../cluster/mask.ts";
import { KubekeelError, problemsOf } from "../errors.ts";
import { loadInventory } from "../inventory/load.ts";
import { type ClusterSource, readCluster } from "../spec/read.ts";
import type { ClusterOptions } from "./options.ts";

export interface BackupListOptions extends ClusterOptions {
  /** A directory, or `s3://BUCKET/FOLDER`. With it, no inventory is needed. Default: `kubekeel_backup_to`. */
  readonly from?: string;
}

export interface ListedBackup {
  readonly name: string;
  /** What `from` takes to name this very backup. */
  readonly location: string;
  readonly cluster: { readonly id: string; readonly name: string };
  /** ISO 8601. */
  readonly created: string;
  readonly size: number;
  readonly encrypted: boolean;
}

/** The backups in a place, of any cluster, the newest first. It goes by their names, and connects to no host. */
export async function backupList(options: BackupListOptions): Promise<readonly ListedBackup[]> {
  let source: ClusterSource | undefined;
  try {
    source = await sourceIfAny(options);
    const settings = source?.backup();
    const location = options.from ?? settings?.to;
    if (location === undefined) {
      throw new KubekeelError({
        code: "usage",
        cause: "no place is named",
        fix: "pass --from, or set kubekeel_backup_to",
      });
    }
    const place = await openPlace(location, { ...options, s3: settings?.s3 });
    const files = await place.list().catch((error: unknown) => {
      throw settings ? pointingToHosts(error, location, settings) : error;
    });
    return backupsAmong(files).map((backup) => ({ ...backup, location: `${place.label}/${backup.name}` }));
  } catch (error) {
    const failure = options.signal?.aborted ? new DOMException("", "AbortError") : error;
    throw new KubekeelError(...mask(problemsOf(failure), source?.secrets() ?? []));
  }
}

async function sourceIfAny(options: BackupListOptions): Promise<ClusterSource | undefined> {
  try {
    return readCluster(await loadInventory(options), options);
  } catch (error) {
    const isUnnamed = options.from !== undefined && !options.inventory?.length;
    if (isUnnamed && ["inventory-not-found", "usage"].includes(problemsOf(error)[0].code)) return undefined;
    throw error;
  }
}
