import { recent } from "../recent.ts";
import { sh } from "../ssh/quote.ts";
import type { Connection, RunOptions } from "../ssh/types.ts";
import type { HostFacts } from "./facts.ts";
import { changing, markPath } from "./files.ts";
import { ledgerPath, marks } from "./record.ts";
import { linesOf, mustRun } from "./script.ts";
import type { HostState } from "./state.ts";
import { type Feed, runFed } from "./upload.ts";

export interface Installation {
  readonly name: string;
  readonly version: string;
  readonly folder: string;
  /** For a gzipped tar, the folder inside it whose executables are installed. Absent for a bare executable. */
  readonly archiveFolder?: string;
  /** It is a file that comes and goes with a program's release, and is none itself. */
  readonly isData?: boolean;
}

type Source = Feed & { readonly size: number };

/** Unpacks beside the destination and renames, so no program is ever half written, and a running one is not disturbed. */
export async function installProgram(
  connection: Connection,
  installation: Installation,
  source: Source,
  options: RunOptions,
): Promise<void> {
  const script = `${preamble(installation)}${unpacking(installation, source)}place\n`;
  const purpose = `install ${installation.name} ${installation.version}`;
  await runFed(connection, { purpose, script }, source, options);
}

export async function isStaged(
  connection: Connection,
  installation: Installation,
  options: RunOptions,
): Promise<boolean> {
  return (
    (await connection.run(sh`[[ -d ${`${shelfOf(installation)}/${installation.version}`} ]]`, options)).status === 0
  );
}

/** Leaves the program on a shelf beside its place, for `activateProgram`. */
export async function stageProgram(
  connection: Connection,
  installation: Installation,
  source: Source,
  options: RunOptions,
): Promise<void> {
  const { name, version } = installation;
  const script = `${preamble(installation)}${unpacking(installation, source)}shelve "$version"\n`;
  await runFed(connection, { purpose: `deliver ${name} ${version}`, script }, source, options);
}

/** Moves a version from the shelf into place, and clears the shelf. With `keep`, what it replaces is shelved as that. */
export async function activateProgram(connection: Connection, installation: Installation, keep = ""): Promise<void> {
  const script = `${preamble(installation)}${sh`keep=${keep}`}
if [[ ! -d $shelf/$version ]]; then
  [[ $(head -n 1 -- "$mark") == "$version" ]] && exit
  echo "$shelf/$version is gone" >&2; exit 1
fi
programs=(); for path in "$shelf/$version"/*; do programs+=("\${path##*/}"); done
if [[ -n $keep && ! -d $shelf/$keep ]]; then
  for program in "\${programs[@]}"; do [[ ! -e $target/$program ]] || ln -- "$target/$program" .; done
  shelve "$keep"
fi
# Links, so that the shelf stays whole until all of them are in place.
ln -t . -- "$shelf/$version"/*
place
for path in "$shelf"/*; do [[ $path == "$shelf/$keep" ]] || mv -t "$stage" -- "$path"; done
[[ -n $keep ]] || rmdir -- "$shelf"
`;
  await mustRun(connection, `put ${installation.name} ${installation.version} in place`, script);
}

export function shelfOf({ folder, name }: Pick<Installation, "folder" | "name">): string {
  return `${folder}/.${name}.versions`;
}

/**
 * Enters an empty stage. `place` moves the `programs` from there into the target, the main one last, since its version
 * speaks for all. `shelve` renames the stage, so a version on the shelf is always whole.
 */
function preamble(installation: Installation): string {
  const { name, version, folder } = installation;
  return `${changing}${sh`
name=${name} version=${version} target=${folder} mark=${markPath(marks.program(name))}
stage=${`${folder}/.${name}.kubekeel`} shelf=${shelfOf(installation)}`}
place() {
  local program paths=("\${programs[@]/#/"$target"/}")
  claim "\${paths[@]}"
  for program in "\${programs[@]}"; do [[ $program == "$name" ]] || replace "$program"; done
  sync -- "$target"
  [[ ! -e $name ]] || replace "$name"
  { echo "$version"; stat -c '%s %Y %n' -- "\${paths[@]}"; } >"$stage/.mark"
  sync -- "$target" "$stage/.mark"
  mv -f -- "$stage/.mark" "$mark"
}
replace() { [[ $1 -ef $target/$1 ]] || mv -f -t "$target" -- "$1"; }
shelve() {
  folder "$shelf"
  printf '%s/\\n' "$shelf/$1" >>${ledgerPath}
  claim "\${programs[@]/#/"$shelf/$1"/}"
  mkdir .whole; for program in "\${programs[@]}"; do [[ ! -e $program ]] || mv -t .whole -- "$program"; done
  sync .whole
  mv -T .whole "$shelf/$1"
  sync -- "$shelf"
}
folder "$target"
trap 'rm -rf -- "$stage"' EXIT
rm -rf -- "$stage"; mkdir -- "$stage"; cd -- "$stage"
`;
}

function unpacking({ name, archiveFolder, isData }: Installation, source: Source): string {
  // A link saves copying a hundred megabytes, if the file system is the same. Under SELinux it would keep the wrong label.
  const link =
    "path" in source ? sh`[[ ! -e /sys/fs/selinux/enforce ]] && ln -- ${source.path} ${name} 2>/dev/null || ` : "";
  const copy = link + sh`cat >${name}`;
  const receive =
    archiveFolder === undefined
      ? copy + sh`; [[ $(stat -c %s ${name}) == ${source.size} ]]; chmod 755 ${name}`
      : sh`tar -xz --no-same-owner; cd ${archiveFolder}`;
  return `${receive}
programs=()
for program in *; do
  [[ -f $program && -x $program && $program != LICENSE && $program != *.md ]] && programs+=("$program")
done
((\${#programs[@]})) || { echo 'the archive holds no program' >&2; exit 1; }
chmod ${isData ? 644 : 755} -- "\${programs[@]}"
sync -- "\${programs[@]}"
`;
}

export interface InstalledFile {
  readonly path: string;
  readonly size: number;
  readonly modified: number;
}

/** The version that kubekeel installed. */
export function installedVersion(facts: HostFacts, name: string): string | undefined {
  return parseMark(facts.marks.get(marks.program(name)) ?? "").version;
}

/** The version that is there now, which for a program that someone replaced is the one that it reports. */
export function presentVersion(host: HostState, name: string): string | undefined {
  const file = filesOf(host.facts, name).find(({ path }) => path.endsWith(`/${name}`));
  return (file && host.reportedVersions.get(file.path)) ?? installedVersion(host.facts, name);
}

/** The mark for a program that someone replaced with another version, so that its next loss brings that one back. */
export function markAsFound(host: HostState, name: string, version: string): string {
  const files = filesOf(host.facts, name).map(({ path }) => {
    const stat = host.stats.get(path);
    return `${stat?.size} ${stat?.modified} ${path}\n`;
  });
  return `${version}\n${files.join("")}`;
}

export function installedFiles(facts: HostFacts): readonly (InstalledFile & { readonly isMain: boolean })[] {
  const prefix = marks.program("");
  const names = [...facts.marks.keys()]
    .filter((mark) => mark.startsWith(prefix))
    .map((mark) => mark.slice(prefix.length));
  return names.flatMap((name) =>
    filesOf(facts, name).map((file) => ({ ...file, isMain: file.path.endsWith(`/${name}`) })),
  );
}

/**
 * A file that is gone, or a main program that was replaced with something that does not run. Other files may be
 * replaced freely: Calico does so with some CNI plugins. Size and time stand in for a checksum, which would cost every
 * `plan` seconds on each host.
 */
export function damagedFile(host: HostState, name: string): string | undefined {
  return filesOf(host.facts, name).find(({ path, size, modified }) => {
    const stat = host.stats.get(path);
    const isReplaced = stat?.size !== size || stat.modified !== modified;
    return !stat || (isReplaced && path.endsWith(`/${name}`) && !host.reportedVersions.has(path));
  })?.path;
}

function filesOf(facts: HostFacts, name: string): readonly InstalledFile[] {
  return parseMark(facts.marks.get(marks.program(name)) ?? "").files;
}

const parseMark = recent(String, (text: string): { version?: string; files: readonly InstalledFile[] } => {
  const [version, ...lines] = linesOf(text);
  const files = lines
    .map((line) => line.split(" "))
    .map(([size, modified, ...path]) => ({ path: path.join(" "), size: Number(size), modified: Number(modified) }));
  return { version, files };
});
