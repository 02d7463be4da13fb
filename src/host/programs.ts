import { sh } from "../ssh/quote.ts";
import type { Connection, RunOptions } from "../ssh/types.ts";
import type { HostFacts } from "./facts.ts";
import { changing, markPath } from "./files.ts";
import { marks } from "./record.ts";
import { linesOf } from "./script.ts";
import type { HostState } from "./state.ts";
import { type Upload, upload } from "./upload.ts";

export interface Installation {
  readonly name: string;
  readonly version: string;
  readonly folder: string;
  /** For a gzipped tar, the folder inside it whose executables are installed. Absent for a bare executable. */
  readonly archiveFolder?: string;
}

/** Unpacks beside the destination and renames, so no program is ever half written, and a running one is not disturbed. */
export async function installProgram(
  connection: Connection,
  { name, version, folder, archiveFolder }: Installation,
  source: Pick<Upload, "input"> & { readonly size: number },
  options: RunOptions,
): Promise<void> {
  const receive =
    archiveFolder === undefined
      ? sh`cat >${name}; [[ $(stat -c %s ${name}) == ${source.size} ]]; chmod 755 ${name}`
      : sh`tar -xz --no-same-owner; cd ${archiveFolder}`;
  const script = `${changing}${sh`
target=${folder} stage=${`${folder}/.${name}.kubekeel`} mark=${markPath(marks.program(name))} version=${version}`}
folder "$target"
trap 'rm -rf -- "$stage"' EXIT
rm -rf -- "$stage"; mkdir -- "$stage"; cd -- "$stage"
${receive}
programs=()
for program in *; do
  [[ -f $program && -x $program && $program != LICENSE && $program != *.md ]] && programs+=("$program")
done
((\${#programs[@]})) || { echo 'the archive holds no program' >&2; exit 1; }
chmod 755 -- "\${programs[@]}"
sync -- "\${programs[@]}"
paths=(); for program in "\${programs[@]}"; do paths+=("$target/$program"); done
claim "\${paths[@]}"
mv -f -t "$target" -- "\${programs[@]}"
{ echo "$version"; stat -c '%s %Y %n' -- "\${paths[@]}"; } >"$stage/.mark"
sync -- "$target" "$stage/.mark"
mv -f -- "$stage/.mark" "$mark"
`;
  await upload(connection, { purpose: `install ${name} ${version}`, script, input: source.input }, options);
}

export interface InstalledFile {
  readonly path: string;
  readonly size: number;
  readonly modified: number;
}

/** The version that kubekeel installed. */
export function installedVersion(facts: HostFacts, name: string): string | undefined {
  return linesOf(facts.marks.get(marks.program(name)))[0];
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
  return linesOf(facts.marks.get(marks.program(name)))
    .slice(1)
    .map((line) => line.split(" "))
    .map(([size, modified, ...path]) => ({ path: path.join(" "), size: Number(size), modified: Number(modified) }));
}
