// What the readers of other tools' layouts share. They are pure: they see files only through a `Reader`.

import type { SecretCopy } from "../backup/secrets.ts";
import type { Problem } from "../errors.ts";
import type { HostFacts } from "../host/facts.ts";
import type { Process } from "../host/processes.ts";
import { examineHost, type FileStat, type HostState, type Questions } from "../host/state.ts";
import { parseBundle } from "../pki/bundle.ts";
import { holdsKey } from "../pki/parse.ts";
import type { Connection, RunOptions } from "../ssh/types.ts";

/** One file names the next, so a host is read in rounds, until its recognition asks for nothing new. */
export class Reader {
  readonly host: string;
  readonly facts: HostFacts;
  readonly asked: Questions[] = [];
  readonly #files: HostState["files"];
  readonly #stats: HostState["stats"];

  constructor({ name, facts, files, stats }: Pick<HostState, "name" | "facts" | "files"> & Partial<HostState>) {
    this.#stats = stats ?? new Map();
    this.host = name;
    this.facts = facts;
    this.#files = files;
  }

  /** Undefined if there is no such file, or none was asked for in the round before. */
  text(path: string | undefined): string | undefined {
    if (path) this.asked.push({ files: [path] });
    return path ? this.#files.get(path) : undefined;
  }

  /** For a file that may be too large to read. */
  stat(path: string): FileStat | undefined {
    this.asked.push({ entries: [path] });
    return this.#stats.get(path);
  }

  /** Its files' paths and texts, in the order of their names. */
  folder(folder: string): readonly (readonly [string, string])[] {
    this.asked.push({ folders: [folder] });
    return [...this.#files].filter(([path]) => path.startsWith(`${folder}/`)).sort(([a], [b]) => (a < b ? -1 : 1));
  }
}

/** Calls `read` with more and more of the host's files, until it has had all that it asks for. */
export async function readInRounds<T>(
  connection: Connection,
  facts: HostFacts,
  read: (reader: Reader) => T,
  options: RunOptions,
): Promise<{ readonly state: HostState; readonly result: T }> {
  const questions = new Map<string, Questions>();
  for (let state: HostState | undefined; ; ) {
    const reader = new Reader(state ?? { name: connection.host, facts, files: new Map() });
    const result = read(reader);
    const answered = questions.size;
    for (const question of reader.asked) questions.set(JSON.stringify(question), question);
    if (state && questions.size === answered) return { state, result };
    state = await examineHost(connection, facts, [...questions.values()], options);
  }
}

/** What is known of a service, beside its layout. */
export interface Recognised {
  /** For people: "etcd, the member etcd1, as etcd.service". */
  readonly summary: string;
  /** The names of its certificates, by path. */
  readonly certificates?: ReadonlyMap<string, string>;
  readonly secrets?: readonly SecretCopy[];
  /** Why it is not understood. */
  readonly problems?: readonly Problem[];
}

export function notUnderstood({ host }: Reader, cause: string): Problem {
  const fix = "compare it with the layouts in kubekeel's docs/other-tools.md";
  return { code: "layout-unknown", host, cause, fix };
}

export function describeSetting({ setting, unit }: Process): string {
  const where = { pod: "in a pod", container: "in a container", host: unit ? "" : "outside any unit" }[setting];
  return [where, unit && `as ${unit}.service`].filter(Boolean).join(", ");
}

/** The files that a process's settings name, by setting, where the host sees them. */
export function filesOf<Name extends string>(
  reader: Reader,
  process: Process,
  settings: Readonly<Record<string, string | undefined>>,
  names: readonly Name[],
): { readonly paths: Partial<Record<Name, string>>; readonly problems: readonly Problem[] } {
  const paths: Partial<Record<Name, string>> = {};
  const problems: Problem[] = [];
  for (const name of names) {
    const given = settings[name];
    if (!given) continue;
    paths[name] = process.onHost(given);
    if (reader.text(paths[name]) !== undefined) continue;
    const why = paths[name] ? `${paths[name]} is not there` : "only its container has that file";
    problems.push(notUnderstood(reader, `${process.program} runs with ${name} ${given}, and ${why}`));
  }
  return { paths, problems };
}

/** No server is told of a CA's key, so it is looked for where the tools keep it, and known by its fit. */
export function authorityKeyPaths(
  reader: Reader,
  certificatePath: string | undefined,
  ...others: readonly (string | undefined)[]
): readonly string[] {
  const [, folder, stem] = /^(.*)\/([^/]+?)(?:\.\w+)?$/.exec(certificatePath ?? "") ?? [];
  if (!stem) return [];
  const places = [`${folder}/${stem}.key`, `${folder}/${stem}-key.pem`, `${folder}/ca/${stem}.key`, ...others];
  const [certificate] = parseBundle(reader.text(certificatePath));
  return places.flatMap((path) => {
    const key = reader.text(path);
    return path && certificate && holdsKey(certificate, key) ? [path] : [];
  });
}

export function authorityKey(...where: Parameters<typeof authorityKeyPaths>): string | undefined {
  return where[0].text(authorityKeyPaths(...where)[0]);
}

/** Leaves out the entries that have no key or no value. */
export function mapOf(
  entries: readonly (readonly [string | undefined, string | undefined])[],
): ReadonlyMap<string, string> {
  return new Map(entries.flatMap(([key, value]) => (key && value ? [[key, value] as const] : [])));
}
