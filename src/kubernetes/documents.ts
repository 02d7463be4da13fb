import { createHash } from "node:crypto";
import { type DocumentOptions, type ParseOptions, parseAllDocuments, stringify } from "yaml";
import { asJson, recent } from "../recent.ts";

/** Kubernetes reads YAML 1.1, in which a bare `on` or `0644` is not text. */
export const toYaml = recent(asJson, (...documents: readonly unknown[]): string => {
  const options = {
    version: "1.1",
    compat: "core",
    lineWidth: 0,
    aliasDuplicateObjects: false,
    indentSeq: false,
  } as const;
  return documents.map((document) => stringify(document, options)).join("---\n");
});

/** The documents of a file found on a host. One that is damaged is as good as none. */
export function fromYaml<T>(text: string | undefined, options: ParseOptions & DocumentOptions = {}): readonly T[] {
  try {
    const documents = parseAllDocuments(text ?? "", { ...options, logLevel: "silent" });
    return documents.filter(({ errors }) => errors.length === 0).flatMap((document) => document.toJS() ?? []);
  } catch {
    return [];
  }
}

type Tree = Readonly<Record<string, unknown>>;

/** Maps are merged at every depth; anything else in `over` replaces what is under it. */
export function overlay(under: Tree, over: Tree): Tree {
  const isTree = (value: unknown): value is Tree =>
    typeof value === "object" && value !== null && !Array.isArray(value);
  const merged = Object.entries(over).map(([key, value]) => {
    const below = under[key];
    return [key, isTree(below) && isTree(value) ? overlay(below, value) : value];
  });
  return merged.length > 0 ? { ...under, ...Object.fromEntries(merged) } : under;
}

export function digestOf(value: unknown): string {
  return createHash("sha256").update(JSON.stringify(value)).digest("hex").slice(0, 16);
}
