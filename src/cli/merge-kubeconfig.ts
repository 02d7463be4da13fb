import * as fs from "node:fs";
import { dirname, resolve } from "node:path";
import { type Document, isSeq, parse, parseDocument } from "yaml";
import { KubekeelError } from "../errors.ts";

export interface Merged {
  readonly path: string;
  readonly context: string;
  /** Whether kubectl now uses the context by default. A choice that the user has made is left alone. */
  readonly current: boolean;
}

const kinds = ["cluster", "user", "context"] as const;
type Kind = (typeof kinds)[number];
type Fields = Readonly<Record<string, unknown>>;
type Entry = { readonly name?: string } & { readonly [kind in Kind]?: Fields };
type Kubeconfig = { readonly [kind in Kind as `${kind}s`]?: readonly (Entry | null)[] | null } & {
  readonly "current-context"?: string;
};

interface File {
  readonly path: string;
  readonly exists: boolean;
  readonly document: Document;
  readonly config: Kubeconfig;
}

/**
 * Merges a kubeconfig whose cluster, user and context share one name into the user's files, which are those
 * of `KUBECONFIG`. kubectl takes each entry from the first file that has it, so that is the file to change.
 */
export function mergeKubeconfig(
  text: string,
  paths: readonly [string, ...string[]],
  { replace = false }: { readonly replace?: boolean } = {},
): Merged {
  const ours: Kubeconfig = parse(text);
  const name = ours.contexts?.[0]?.name ?? "";
  const files = paths.map(readKubeconfig);
  const holder = files.find(({ config }) => kinds.some((kind) => fieldsOf(config, kind, name)));
  const { path } = holder ?? files.find(({ exists }) => exists) ?? { path: paths[0] };
  const chosen = files.map(({ config }) => config["current-context"]).find(Boolean);

  rewrite(path, () => {
    const { document, config } = readKubeconfig(path);
    const ownEntries = belongsTo(ours, config, name);
    if (!ownEntries && !replace && holder) throw conflict(path, name);
    for (const kind of kinds) {
      // A namespace or a proxy that the user has added stays. Old credentials must not.
      const kept = ownEntries && kind !== "user" ? fieldsOf(config, kind, name) : undefined;
      const entry = document.createNode({ name, [kind]: { ...kept, ...fieldsOf(ours, kind, name) } });
      const list = document.get(`${kind}s`);
      const index = config[`${kind}s`]?.findIndex((other) => other?.name === name) ?? -1;
      if (isSeq(list) && list.items.length > 0) list.set(index < 0 ? list.items.length : index, entry);
      else document.set(`${kind}s`, document.createNode([entry]));
    }
    if (!chosen) document.set("current-context", name);
    // kubectl reads a file that starts with a brace as JSON.
    const isJson = document.contents !== null && "flow" in document.contents && document.contents.flow;
    return isJson ? `${JSON.stringify(document, null, 2)}\n` : document.toString({ lineWidth: 0, indentSeq: false });
  });
  return { path, context: name, current: !chosen || chosen === name };
}

function fieldsOf(config: Kubeconfig, kind: Kind, name: string): Fields | undefined {
  return config[`${kind}s`]?.find((entry) => entry?.name === name)?.[kind];
}

/** Whether the entries of this name are this cluster's. Names repeat, addresses change; the authority tells. */
function belongsTo(ours: Kubeconfig, theirs: Kubeconfig, name: string): boolean {
  const authority = (config: Kubeconfig): unknown => fieldsOf(config, "cluster", name)?.["certificate-authority-data"];
  const usedElsewhere = theirs.contexts?.some(
    (entry) => (entry?.name === name || entry?.context?.user === name) && entry.context?.cluster !== name,
  );
  return authority(ours) === authority(theirs) && !usedElsewhere;
}

function readKubeconfig(path: string): File {
  const exists = fs.existsSync(path);
  const text = exists ? withFile(path, "read", () => fs.readFileSync(path, "utf8")) : "";
  const document = parseDocument(text);
  const [error] = document.errors;
  if (!error && document.contents === null) {
    return { path, exists, document: parseDocument(`${text}\napiVersion: v1\nkind: Config\n`), config: {} };
  }
  const config = error ? undefined : withFile(path, "parsed", () => document.toJS());
  const isMapping = typeof config === "object" && config !== null && !Array.isArray(config);
  if (isMapping && kinds.every((kind) => Array.isArray(config[`${kind}s`] ?? []))) {
    return { path, exists, document, config };
  }
  // The parser's own message quotes the file, which holds keys.
  throw new KubekeelError({
    code: "file-unusable",
    at: { file: path, line: error?.linePos?.[0].line },
    cause: error ? "this is not valid YAML" : "this is not a kubeconfig",
    fix: "repair the file, or set KUBECONFIG to another",
  });
}

/** The new text is written to the lock file that kubectl honours, which then takes the file's place. */
function rewrite(path: string, makeText: () => string): void {
  withFile(path, "written", () => {
    const target = followLinks(path);
    const lock = `${target}.lock`;
    fs.mkdirSync(dirname(target), { recursive: true, mode: 0o700 });
    const descriptor = fs.openSync(lock, "wx", 0o600);
    try {
      fs.writeFileSync(descriptor, makeText());
      fs.fsyncSync(descriptor);
      fs.renameSync(lock, target);
    } catch (error) {
      fs.rmSync(lock, { force: true });
      throw error;
    } finally {
      fs.closeSync(descriptor);
    }
  });
}

function followLinks(path: string): string {
  if (fs.existsSync(path)) return fs.realpathSync(path);
  const dangling = fs.lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink();
  return dangling ? resolve(dirname(path), fs.readlinkSync(path)) : path;
}

function withFile<T>(path: string, verb: string, action: () => T): T {
  try {
    return action();
  } catch (error) {
    if (error instanceof KubekeelError) throw error;
    const { code = "invalid YAML", path: culprit } = error as NodeJS.ErrnoException;
    const locked = code === "EEXIST" && culprit?.endsWith(".lock");
    throw new KubekeelError({
      code: code === "ENOSPC" ? "disk-full" : "file-unusable",
      at: { file: path },
      cause: locked ? "another program is changing the file" : `the file cannot be ${verb} (${code})`,
      fix: locked ? `try again; if none is, delete ${culprit}` : "check the file, or set KUBECONFIG to another",
    });
  }
}

function conflict(path: string, name: string): KubekeelError {
  return new KubekeelError({
    code: "kubeconfig-conflict",
    at: { file: path },
    cause: `the name "${name}" is taken by another cluster, or by an earlier one on these hosts`,
    fix: "add --replace to overwrite its entries, or set KUBECONFIG to another file",
  });
}
