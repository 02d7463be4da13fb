import { KubekeelError } from "../errors.ts";
import type { HostRecord } from "../host/record.ts";

/**
 * A backup is a plain tar, so that a host can write one and an operator can read one without kubekeel. Its entries, in
 * order: `format`, `record.json`, the secrets, the store, and `manifest.json`, which has the others' checksums.
 */
export const backupFormat = 1;
export const formatLine = `kubekeel-backup ${backupFormat}\n`;

export const entryNames = { format: "format", record: "record.json", manifest: "manifest.json" } as const;
export const storeNames = { etcd: "etcd.db", sqlite: "sqlite.tar" } as const;
export type StoreKind = keyof typeof storeNames;

/** Followed by `GROUP/BASENAME`. */
export const secretsPrefix = "secrets/";
export const secretName = /^(?:etcd|kubernetes|tokens|k3s)\/[A-Za-z0-9][\w.+~@=,:-]{0,119}$/;
/** Ends the name of a secret that is itself encrypted, to the archive's recipients. */
export const sealedSuffix = ".age";

export interface BackupManifest {
  readonly format: typeof backupFormat;
  /** ISO 8601. */
  readonly created: string;
  readonly cluster: HostRecord["cluster"];
  /** Whose store it holds. */
  readonly host: string;
  readonly versions: { readonly etcd?: string; readonly kubernetes?: string; readonly k3s?: string };
  readonly store: StoreSummary;
  /** Every entry but the manifest. */
  readonly files: readonly ManifestFile[];
}

export interface StoreSummary {
  readonly kind: StoreKind;
  /** The member's, just before the snapshot, which holds at least that. */
  readonly revision?: number;
  /** etcd's HashKV at `revision`. It covers what came after `compactRevision`. */
  readonly hash?: number;
  readonly compactRevision?: number;
}

export interface ManifestFile {
  readonly name: string;
  readonly size: number;
  readonly sha256: string;
}

export function damaged(file: string, cause: string, fix = "use another copy, or an earlier backup"): KubekeelError {
  return new KubekeelError({ code: "backup-damaged", at: { file }, cause, fix });
}

export function tooNew(file: string, format: number): KubekeelError {
  const cause = `a newer kubekeel wrote this backup, in format ${format}`;
  return new KubekeelError({ code: "backup-too-new", at: { file }, cause, fix: "upgrade kubekeel" });
}

export function checkFormatLine(file: string, text: string): void {
  const format = Number(/^kubekeel-backup (\d{1,6})\n/.exec(text)?.[1]);
  if (format > backupFormat) throw tooNew(file, format);
  if (text !== formatLine) throw damaged(file, "its first entry does not name a format of kubekeel's");
}

export function parseManifest(file: string, text: string): BackupManifest {
  let found: Partial<BackupManifest> | null;
  try {
    found = JSON.parse(text);
  } catch {
    throw damaged(file, "its manifest is not JSON");
  }
  const { format, created, cluster, host, versions, store, files } = found ?? {};
  if (typeof format === "number" && format > backupFormat) throw tooNew(file, format);
  const isText = (value: unknown): boolean => typeof value === "string";
  // Versions go into the names of downloads and folders.
  const isVersion = (value: unknown): boolean => typeof value === "string" && /^\d+\.\d+\.\d+[\w.+-]*$/.test(value);
  const checks = {
    format: format === backupFormat,
    created: isText(created) && !Number.isNaN(Date.parse(created ?? "")),
    cluster: [cluster?.id, cluster?.name, cluster?.distribution].every(isText),
    host: isText(host),
    versions: !!versions && typeof versions === "object" && Object.values(versions).every(isVersion),
    store:
      Object.hasOwn(storeNames, store?.kind ?? "") &&
      [store?.revision, store?.hash, store?.compactRevision].every((n) => n === undefined || Number.isSafeInteger(n)),
    files: Array.isArray(files) && files.every((one) => isText(one?.name) && isText(one.sha256)),
  };
  const [wrong] = Object.entries(checks).find(([, holds]) => !holds) ?? [];
  if (wrong) throw damaged(file, `its manifest has no valid "${wrong}"`);
  return found as BackupManifest;
}
