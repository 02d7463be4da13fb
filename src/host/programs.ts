import { sh } from "../ssh/quote.ts";
import type { Connection, RunOptions } from "../ssh/types.ts";
import type { HostFacts } from "./facts.ts";
import { changing, markPath } from "./files.ts";
import { marks } from "./record.ts";
import { linesOf } from "./script.ts";
import type { HostState } from "./state.ts";
import { upload } from "./upload.ts";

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
  source: { readonly path: string; readonly size: number },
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
for program in "\${programs[@]}"; do claim "$target/$program"; done
mv -f -t "$target" -- "\${programs[@]}"
{ echo "$version"; for program in "\${programs[@]}"; do stat -c '%s %Y %n' "$target/$program"; done; } >"$stage/.mark"
sync -- "$target" "$stage/.mark"
mv -f -- "$stage/.mark" "$mark"
`;
  await upload(connection, { purpose: `install ${name} ${version}`, script, path: source.path }, options);
}

export function installedVersion(facts: HostFacts, name: string): string | undefined {
  return linesOf(facts.marks.get(marks.program(name)))[0];
}

export function installedFiles(facts: HostFacts): readonly string[] {
  const programMarks = [...facts.marks].filter(([name]) => name.startsWith(marks.program("")));
  return programMarks.flatMap(([, text]) => parseFiles(text).map(({ path }) => path));
}

/** Size and time stand in for a checksum, which would cost every `plan` seconds on each host. */
export function alteredFile(host: HostState, name: string): string | undefined {
  return parseFiles(host.facts.marks.get(marks.program(name))).find(({ path, size, modified }) => {
    const stat = host.stats.get(path);
    return stat?.size !== size || stat.modified !== modified;
  })?.path;
}

function parseFiles(mark: string | undefined): readonly { path: string; size: number; modified: number }[] {
  return linesOf(mark)
    .slice(1)
    .map((line) => line.split(" "))
    .map(([size, modified, ...path]) => ({ path: path.join(" "), size: Number(size), modified: Number(modified) }));
}
