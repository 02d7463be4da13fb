import { dirname } from "node:path/posix";
import type { Handlers } from "../../engine/action.ts";
import { receiving, type StoreSource } from "../../etcd/rebuild-actions.ts";
import { stagedStore } from "../../etcd/store.ts";
import { changing } from "../../host/files.ts";
import type { K3sLayout } from "../../host/record.ts";
import { mustRun } from "../../host/script.ts";
import { upload } from "../../host/upload.ts";
import { sh } from "../../ssh/quote.ts";
import { pathsOf } from "../layout.ts";
import { checkBackupToken, type TokenTrial } from "./backup-token.ts";

interface OnServer {
  readonly k3s: K3sLayout;
}

/** What replaces a server's datastore while k3s is stopped. */
export type K3sResetAction =
  | ({ readonly type: "check-backup-token" } & TokenTrial)
  | ({ readonly type: "stage-sqlite"; readonly source: StoreSource } & OnServer)
  | ({ readonly type: "seal-staged" | "place-sqlite" } & OnServer)
  | ({ readonly type: "set-issued-tokens"; readonly token: string; readonly agentToken: string } & OnServer)
  | ({
      readonly type: "reset-k3s";
      readonly installDir: string;
      /** The server's whole configuration, with no `server`: k3s would refuse that. */
      readonly config: string;
      /** In place of the unit's environment file. */
      readonly environment?: string;
      /** From what `seal-staged` has made. Otherwise k3s keeps its data, and drops its peers. */
      readonly restores: boolean;
    } & OnServer);

export function databaseDir(k3s: K3sLayout): string {
  return dirname(pathsOf(k3s).etcdDir);
}

const stageOf = (k3s: K3sLayout): string => stagedStore(databaseDir(k3s));

export const k3sResetHandlers: Handlers<K3sResetAction> = {
  "check-backup-token": (trial, { signal }) => checkBackupToken(trial, signal),

  // Each file is written to a name of ours, so the archive has no say in where.
  "stage-sqlite"({ k3s, source }, { connection, signal }) {
    const script = `${receiving(databaseDir(k3s), source)}
tar -xOf received ./state.db >state.db
tar -xOf received ./state.db-wal >state.db-wal 2>/dev/null || rm state.db-wal
[[ $(head -c 15 state.db) == 'SQLite format 3' ]] || { echo 'the backup holds no SQLite database' >&2; exit 1; }
rm received
sync --file-system .
`;
    return upload(connection, { purpose: "unpack the database", script, input: source.chunks() }, { signal });
  },

  "place-sqlite"({ k3s }, { connection }) {
    const script = sh`
cd -- ${stageOf(k3s)}
[[ ! -e state.db-wal ]] || mv -t .. state.db-wal
mv -t .. state.db
sync ..
cd ..; rm -r -- ${stageOf(k3s)}
`;
    return mustRun(connection, "put the restored database in place", changing + script);
  },

  // k3s takes only a snapshot, and cannot raise its revision. So the store in which etcd has raised it becomes one.
  "seal-staged"({ k3s }, { connection }) {
    const script = sh`
cd -- ${stageOf(k3s)}
mv data/member/snap/db snapshot
rm -r data
checksum=$(sha256sum <snapshot | head -c 64 | sed 's/../\\\\x&/g')
printf %b "$checksum" >>snapshot
`;
    return mustRun(connection, "make a snapshot for k3s", changing + script);
  },

  "set-issued-tokens"({ k3s, token, agentToken }, { connection }) {
    const { issuedToken, issuedAgentToken } = pathsOf(k3s);
    const script = sh`
mkdir -p -- ${k3s.dataDir}; umask 077; mkdir -p -- ${dirname(issuedToken)}
place() { printf '%s\n' "$2" >"$1.kubekeel"; sync -- "$1.kubekeel"; mv -fT -- "$1.kubekeel" "$1"; }
place ${issuedAgentToken} ${agentToken}
place ${issuedToken} ${token}
`;
    return mustRun(connection, "write k3s's tokens", changing + script);
  },

  "reset-k3s"({ k3s, installDir, config, environment, restores }, { connection }) {
    const paths = pathsOf(k3s);
    const { dropIns } = paths;
    const flags = restores ? [`--cluster-reset-restore-path=${stageOf(k3s)}/snapshot`] : [];
    const script = sh`
scratch=$(mktemp -d /run/kubekeel.XXXXXX)
trap 'rm -rf -- "$scratch"' EXIT
printf %s ${config} >"$scratch/config.yaml"
[[ ! -d ${dropIns} ]] || ln -s ${dropIns} "$scratch/config.yaml.d"
environment=${environment === undefined ? paths.environment : ""}
[[ -n $environment ]] || printf %s ${environment ?? ""} >"\${environment:=$scratch/environment}"
if [[ -e $environment ]]; then set -a; . "$environment"; set +a; fi
# An interrupted run may have left it, and k3s would take the reset for done.
rm -f -- ${`${databaseDir(k3s)}/reset-flag`}
${`${installDir}/k3s`} server --config "$scratch/config.yaml" --cluster-reset --etcd-s3=false ${flags} >&2 8>&-
rm -rf -- ${stageOf(k3s)}
`;
    return mustRun(connection, "reset k3s's etcd", changing + script, { timeoutMs: 3_600_000 });
  },
};
