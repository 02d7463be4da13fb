import { resolve } from "node:path";
import type { Patience } from "../artifacts/line.ts";
import type { Environment } from "../artifacts/proxy.ts";
import { KubekeelError } from "../errors.ts";
import { type BackupSpec, parseS3Location, type S3Settings } from "../spec/backup.ts";
import { directoryPlace } from "./directory.ts";
import { parseBackupName, surplusBackups } from "./names.ts";

export interface StoredFile {
  readonly name: string;
  readonly size: number;
}

/** Where backups are kept. A chunk, read or written, is valid only until the next is asked for. */
export interface Place {
  /** For messages. With a slash and a name added, it is that file's location. */
  readonly label: string;
  /** What is written leaves the operator's machines. */
  readonly isRemote: boolean;
  /** The files directly in it, whoever's they are. */
  list(): Promise<readonly StoredFile[]>;
  read(name: string): AsyncIterable<Uint8Array>;
  /** The name appears only once all is stored. If `chunks` throws, nothing is left. */
  write(name: string, chunks: AsyncIterable<Uint8Array>): Promise<void>;
  remove(name: string): Promise<void>;
  /** Clears what killed writers left of the files that `isOwn` names. */
  sweep(isOwn: (name: string) => boolean): Promise<void>;
}

export interface PlaceSettings {
  readonly s3?: S3Settings;
  readonly env?: Environment;
  readonly cwd?: string;
  readonly signal?: AbortSignal;
  readonly patience?: Patience;
}

/** `location` is a directory or `s3://BUCKET/FOLDER`. */
export async function openPlace(location: string, settings: PlaceSettings = {}): Promise<Place> {
  const inS3 = parseS3Location(location);
  if (inS3) return (await import("./s3/place.ts")).s3Place(inS3, settings);
  // A mistyped URL, or scp's HOST:PATH, would leave the cluster's keys in a local folder of that name.
  if (location === "" || /^[^/]*:/.test(location)) {
    const cause = `"${location.replace(/(:\/+).*@/, "$1")}" is no place for backups`;
    throw new KubekeelError({ code: "usage", cause, fix: "name a directory on this machine, or s3://BUCKET/FOLDER" });
  }
  return directoryPlace(resolve(settings.cwd ?? ".", location));
}

/** A timer writes to the inventory's directory on its own host, so this machine may well find nothing there. */
export function pointingToHosts(error: unknown, location: string, { to, intervalSeconds }: BackupSpec): unknown {
  const isTimers = intervalSeconds !== undefined && location === to && !parseS3Location(location);
  if (!isTimers || !(error instanceof KubekeelError) || error.code !== "file-unusable") return error;
  const fix = `the timer writes to ${to} on the members: copy a backup from one to this machine, and name it with --from`;
  return new KubekeelError({ ...error.problems[0], fix });
}

/** Call it only once `fresh` is stored. Without `keep` every backup stays. Resolves to the names removed. */
export async function prunePlace(place: Place, fresh: string, keep: number | undefined): Promise<readonly string[]> {
  const surplus = keep === undefined ? [] : surplusBackups(await place.list(), fresh, keep);
  for (const name of surplus) await place.remove(name);
  const clusterId = parseBackupName(fresh)?.cluster.id;
  await place.sweep((name) => clusterId !== undefined && parseBackupName(name)?.cluster.id === clusterId);
  return surplus;
}
