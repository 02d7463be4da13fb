import { stat } from "node:fs/promises";
import { resolve } from "node:path";
import { defaultCacheDir } from "../artifacts/cache-dir.ts";
import type { Fleet } from "../cluster/fleet.ts";
import { KubekeelError } from "../errors.ts";
import { readIdentities } from "./keys.ts";
import { type BackupName, backupsAmong, isAhead, namePrefix, parseBackupName } from "./names.ts";
import { type OpenBackup, openBackup } from "./open.ts";
import { openPlace, type Place, type PlaceSettings, pointingToHosts } from "./place.ts";

export interface Fetching extends Pick<PlaceSettings, "env" | "cwd"> {
  /** Files of age's secret keys. */
  readonly identities?: readonly string[];
  readonly cacheDir?: string;
  /** The hosts' own, then those of the clusters that it was restored from. With none, the hosts are blank. */
  readonly clusterIds?: readonly string[];
  /** The backup to take from a place that has it, rather than its newest: as `OpenBackup.name`, or its last part. */
  readonly prefer?: string;
}

type Target = Pick<Fleet, "source" | "signal">;

/**
 * Opens a file, an object, or a place's newest backup of this cluster; by default, that of the inventory's place.
 * It refuses another cluster's. The result's `name` is its whole location.
 */
export async function fetchBackup(fleet: Target, from: string | undefined, options: Fetching): Promise<OpenBackup> {
  const { source, signal } = fleet;
  const { env = {}, cwd, cacheDir = defaultCacheDir(env), clusterIds = [] } = options;
  const settings = source.backup();
  const location = from ?? settings.to;
  if (!location) {
    const fix = "pass --from with a backup, a directory or s3://BUCKET/FOLDER";
    throw new KubekeelError({ code: "usage", cause: "no backup was named, and kubekeel_backup_to is not set", fix });
  }
  const identities = await readIdentities(options.identities, cwd);
  const open = async (): Promise<OpenBackup> => {
    const { place, name } = await locate(location, { s3: settings.s3, env, cwd, signal });
    const chosen = name ?? chooseBackup(place.label, await place.list(), source.name, options);
    const input = { name: `${place.label.replace(/\/$/, "")}/${chosen}`, chunks: place.read(chosen) };
    return openBackup(input, { identities, scratchDir: cacheDir, signal });
  };
  const backup = await open().catch((error: unknown) => Promise.reject(pointingToHosts(error, location, settings)));

  const foreign = whyForeign(backup, source, clusterIds);
  if (!foreign) return backup;
  await backup.close();
  throw new KubekeelError({ code: "backup-foreign", at: { file: backup.name }, ...foreign });
}

/** `name` is absent if the location is a place itself. */
async function locate(location: string, settings: PlaceSettings): Promise<{ place: Place; name?: string }> {
  const [, folder = "", name = ""] = /^(.*)\/([^/]*)$/s.exec(location) ?? [];
  if (/^\w+:\/\//.test(location)) {
    const place = await openPlace(location, settings);
    if (name === "" || folder.endsWith(":/")) return { place };
    // S3 has no folders, so only a listing tells. A policy may allow none above the place, or none at all.
    const looksLikeFile = parseBackupName(name) !== undefined || /\.(?:tar|age|db)$/.test(name);
    if (!looksLikeFile && (await place.list()).length > 0) return { place };
    const parent = await openPlace(folder, settings);
    const isFile = looksLikeFile || (await parent.list().catch(() => [])).some((file) => file.name === name);
    return isFile ? { place: parent, name } : { place };
  }
  const path = resolve(settings.cwd ?? ".", location);
  if ((await stat(path).catch(() => undefined))?.isDirectory()) return { place: await openPlace(path, settings) };
  return { place: await openPlace(resolve(path, ".."), settings), name: path.replace(/.*\//s, "") };
}

export function chooseBackup(
  place: string,
  files: readonly { readonly name: string }[],
  clusterName: string,
  { clusterIds = [], prefer }: Pick<Fetching, "clusterIds" | "prefer">,
): string {
  const all = backupsAmong(files);
  const preferred = all.find(({ name }) => name === prefer?.replace(/.*\//s, ""));
  if (preferred) return preferred.name;

  const isOwn = ({ name, cluster: { id } }: BackupName): boolean =>
    clusterIds.length > 0 ? clusterIds.includes(id) : name.startsWith(namePrefix({ id, name: clusterName }));
  const newestOfEach = all.filter((one) => one === all.find(({ cluster }) => cluster.id === one.cluster.id));
  const [own, ...rivals] = newestOfEach.filter(isOwn);
  const [nearest] = clusterIds.flatMap((id) => newestOfEach.filter(({ cluster }) => cluster.id === id));
  if (own && (nearest || rivals.length === 0)) return surelyNewest(nearest ?? own, place);

  const at = { file: place };
  if (all.length === 0) {
    const fix = "see `kubekeel backup list`; a backup that was renamed must be named whole";
    throw new KubekeelError({ code: "file-unusable", at, cause: "there is no backup in it", fix });
  }
  throw new KubekeelError({
    code: "backup-foreign",
    at,
    cause: own
      ? `it has backups of ${rivals.length + 1} clusters that were called ${clusterName}, and the hosts do not tell which is meant`
      : `it has no backup of ${clusterName}${clusterIds.length > 0 ? ` (${clusterIds.join(", ")})` : ""}, only of others`,
    fix: own ? "name one with --from; these are the newest of each" : "check the place, and the inventory",
    details: (own ? [own, ...rivals] : newestOfEach).map(({ name }) => name),
  });
}

function surelyNewest(backup: BackupName, place: string): string {
  if (!isAhead(backup, Date.now())) return backup.name;
  throw new KubekeelError({
    code: "usage",
    at: { file: place },
    cause: `${backup.name} is dated in the future, so the names do not tell which backup is the newest`,
    fix: "check this machine's clock, or pick one from `kubekeel backup list` and name it with --from",
  });
}

function whyForeign(
  { manifest }: OpenBackup,
  source: Target["source"],
  clusterIds: readonly string[],
): { cause: string; fix: string } | undefined {
  if (!manifest) return undefined;
  const { id, name, distribution } = manifest.cluster;
  // Kubernetes or k3s may have been built on this very etcd since, but then the backup lacks their keys.
  if (name !== source.name || distribution !== source.distribution) {
    return {
      cause: `it is of the ${distribution} cluster ${name}, and the inventory describes the ${source.distribution} cluster ${source.name}`,
      fix: "use that cluster's inventory, or a backup of this one",
    };
  }
  if (clusterIds.length === 0 || clusterIds.includes(id)) return undefined;
  return {
    cause: `it is of the cluster with the ID ${id}, and the hosts belong to ${clusterIds[0]}`,
    fix: "use a backup of that cluster; to put this one in its place, run `kubekeel reset` first",
  };
}
