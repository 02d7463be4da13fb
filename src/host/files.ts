import { dirname } from "node:path/posix";
import { sh } from "../ssh/quote.ts";
import type { Connection } from "../ssh/types.ts";
import { ledgerPath, marksDir, recordDir, replacedDir } from "./record.ts";
import { mustRun } from "./script.ts";

/** Held, shared, by every script that changes the host. The next run waits on it for what a killed run left running. */
export const workLockPath = "/run/kubekeel.work";

/**
 * The functions of every script that changes files. `claim` enters paths in the ledger, which is all that `reset`
 * deletes, and first keeps a copy of anything that was there. `set_aside PATH WHY` renames it to `PATH.WHY-TIME`.
 */
export const changing = `
exec 8>>${workLockPath}
flock --shared 8
[[ -d ${marksDir} ]] || { mkdir -p -m 700 ${recordDir}; mkdir -p ${marksDir}; }
folder() {
  [[ -z $1 || -d $1 ]] && return
  folder "\${1%/*}"
  printf '%s/\\n' "$1" >>${ledgerPath}
  mkdir -p -- "$1"
}
claim() {
  local path claimed= written=()
  [[ ! -e ${ledgerPath} ]] || claimed=$(<${ledgerPath})
  for path; do
    [[ $path != ${recordDir}/* && $'\\n'$claimed$'\\n' != *$'\\n'"$path"$'\\n'* ]] || continue
    if [[ -e $path || -L $path ]]; then
      mkdir -p -- "${replacedDir}\${path%/*}"
      cp -aT -- "$path" "${replacedDir}$path"
      [[ -L $path ]] || sync -- "${replacedDir}$path"
    fi
    printf '%s\\n' "$path" >>${ledgerPath}
    written=(${ledgerPath} ${recordDir})
  done
  ((\${#written[@]} == 0)) || sync -- "\${written[@]}"
}
stop_unit() { [[ $(systemctl show -p LoadState --value "$1") == not-found ]] || systemctl stop "$1"; }
stamp() { date -u +%Y%m%dT%H%M%S.%3NZ; }
set_aside() { [[ ! -e $1 ]] || { mv -T -- "$1" "$1.$2-$(stamp)"; sync -- "\${1%/*}"; }; }
`;

export type FileWrite = { readonly path: string } & (
  | { readonly content: string; readonly mode: number; readonly owner?: string }
  | { readonly linkTo: string }
);

export function markFile(name: string, content = ""): FileWrite {
  return { path: markPath(name), content, mode: 0o644 };
}

export function markPath(name: string): string {
  return `${marksDir}/${name}`;
}

/**
 * Stages every file beside its place and syncs it, then renames them in order. A full disk therefore changes nothing,
 * and a power cut leaves each file old or new.
 */
export async function writeFiles(
  connection: Connection,
  files: readonly FileWrite[],
  remove: readonly string[] = [],
): Promise<void> {
  const folders = [...new Set(files.map(({ path }) => dirname(path)))];
  const regular = files.filter((file) => "content" in file);
  const script = [
    changing,
    // Steps that run at once may owe the same service a restart, and would stage that mark under the same name.
    `exec 7<${marksDir}; flock 7`,
    sh`staged=(${files.map(stagedPath)})`,
    `rm -f -- "\${staged[@]}"`,
    `trap 'rm -f -- "\${staged[@]}"' EXIT`,
    sh`for path in ${folders}; do folder "$path"; done`,
    ...files.map(stage),
    sh`claim ${files.map(({ path }) => path)}`,
    sh`sync -- ${recordDir} ${regular.map(stagedPath)}`,
    ...files.map((file) => sh`mv -fT -- ${stagedPath(file)} ${file.path}`),
    sh`rm -f -- ${remove}`,
    sh`sync -- ${marksDir} ${folders}`,
  ];
  await mustRun(connection, "write its files", script.join("\n"));
}

/** The leading dot hides a staged manifest from the kubelet. */
function stagedPath({ path }: FileWrite): string {
  return path.replace(/[^/]+$/, (name) => `.${name}.kubekeel`);
}

function stage(file: FileWrite): string {
  const staged = stagedPath(file);
  if ("linkTo" in file) return sh`ln -sfT -- ${file.linkTo} ${staged}`;
  // printf is a builtin, so the content is in no argument list; and the file has its mode from the first moment.
  const writing = sh`umask ${(0o666 & ~file.mode).toString(8)}; printf %s ${file.content} >${staged}; umask 022`;
  return file.owner ? `${writing}; ${sh`chown -- ${file.owner} ${staged}`}` : writing;
}
