import type { ActionContext } from "../../engine/action.ts";
import type { Endpoint } from "../../engine/channels.ts";
import { checkEtcdSnapshot, keepSnapshot } from "../../etcd/snapshot.ts";
import { streamSnapshot } from "../../etcd/snapshot-stream.ts";
import type { K3sLayout } from "../../host/record.ts";
import { sh } from "../../ssh/quote.ts";
import { k3sPart, pathsOf } from "../layout.ts";

export interface Saving {
  readonly clusterId: string;
  readonly k3s: K3sLayout;
  /** The embedded etcd to save. Without it, SQLite is. */
  readonly member?: Endpoint;
}

/**
 * A host has no sqlite3, and k3s keeps running. The database and then its log are a consistent pair if the log was not
 * begun anew meanwhile, since the log then has every page that a checkpoint changed. A new log has a new header.
 */
export const copySqlite = `
copy=$staged.d; trap 'rm -rf -- "$staged" "$copy"' EXIT
mark() { if [[ -s $source-wal ]]; then od -An -N32 -tx1 -- "$source-wal"; else stat -c %y -- "$source"; fi; }
for ((tries = 1; ; tries++)); do
  rm -rf -- "$copy"; mkdir -- "$copy"
  before=$(mark)
  cp -- "$source" "$copy/"
  [[ ! -e $source-wal ]] || cp -- "$source-wal" "$copy/"
  [[ $(mark) != "$before" ]] || break
  ((tries < 20)) || { echo 'the database changed during each of 20 copies' >&2; exit 1; }
done
[[ $(head -c 15 -- "$copy/state.db") == 'SQLite format 3' ]] || { echo "$source is no SQLite database" >&2; exit 1; }
tar -cf "$staged" -C "$copy" .
tar -df "$staged" -C "$copy" >&2
`;

/** The CAs in a snapshot are encrypted with the token of its day, which a reset deletes and a rotation replaces. */
export function keepToken(path: string): string {
  return sh`
token=${path}
[[ -e $prefix.token && $(<"$token") == "$(<"$prefix.token")" ]] || cp --backup=numbered -- "$token" "$prefix.token"
`;
}

/** k3s ships no etcdctl, so etcd's snapshot comes through the tunnel and goes back to its host. */
export async function saveK3s(
  { clusterId, k3s, member }: Saving,
  { connection, channels, signal }: ActionContext,
): Promise<void> {
  const paths = pathsOf(k3s);
  const how = member
    ? {
        source: `${paths.etcdDir}/member/snap/db`,
        save: `cat >"$staged"\n${checkEtcdSnapshot}`,
        input: streamSnapshot(channels, member),
      }
    : { source: paths.sqlite, save: copySqlite, extension: "tar", copies: 2 };
  const save = how.save + keepToken(paths.issuedToken);
  await keepSnapshot(connection, { name: k3sPart, clusterId, ...how, save }, { signal });
}
