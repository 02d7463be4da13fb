import { structuredPatch } from "diff/lib/patch/create.js";
import type { HostState } from "../host/state.ts";
import { isKnown, type Material } from "../pki/material.ts";
import type { Change } from "./events.ts";
import type { HostAction } from "./host-actions.ts";

const kinds = {
  public: { mode: 0o644, showsDiff: true },
  /** The inventory may put a vaulted value in any configuration, so only root reads it. */
  config: { mode: 0o600, showsDiff: true },
  certificate: { mode: 0o644, showsDiff: false },
  secret: { mode: 0o600, showsDiff: false },
} as const;

export type WantedFile = WantedContent | { readonly path: string; readonly linkTo: string };

export interface WantedContent {
  readonly path: string;
  readonly kind: keyof typeof kinds;
  readonly content: Material;
  /** The services that read it only when they start. */
  readonly restarts?: readonly string[];
  /** It follows from the inventory, so the one that went missing may have been another. */
  readonly followsSettings?: boolean;
  readonly note?: string;
  /** The user who must read it, if not root. */
  readonly owner?: string;
}

export interface FileReview {
  readonly changes: readonly Change[];
  /** The services that must restart because of the changes. */
  readonly owes: readonly string[];
  /** One action that makes all the changes, or none. */
  readonly actions: readonly HostAction[];
}

export function modeOf({ kind }: WantedContent): number {
  return kinds[kind].mode;
}

/** Compares the wanted files with the host's. Of `unwanted`, only what kubekeel wrote is removed. */
export function reviewFiles(
  host: HostState,
  wanted: readonly WantedFile[],
  unwanted: readonly string[] = [],
): FileReview {
  const stale = wanted.flatMap((file) => {
    const change = changeOf(host, file);
    return change ? [{ file, change }] : [];
  });
  const remove = unwanted.filter((path) => host.files.has(path) && host.facts.ownFiles.has(path));
  const changes = [...stale.map(({ change }) => change), ...remove.map((path): Change => ({ path, kind: "delete" }))];
  const files = stale.map(({ file }) => file);
  const owes = [...new Set(files.flatMap((file) => restartsFor(host, file)))];
  return { changes, owes, actions: changes.length > 0 ? [{ type: "write-files", files, remove, owes }] : [] };
}

function changeOf(host: HostState, file: WantedFile): Change | undefined {
  const { path } = file;
  if ("linkTo" in file) {
    const target = host.links.get(path);
    return target === file.linkTo
      ? undefined
      : { path, kind: target ? "update" : "create", note: `links to ${file.linkTo}` };
  }
  const found = host.files.get(path);
  if (found === undefined) return { path, kind: "create", note: file.note };
  if (found !== file.content) {
    const diff = kinds[file.kind].showsDiff && isKnown(file.content) ? diffOf(found, file.content) : undefined;
    return { path, kind: "update", note: file.note, diff };
  }
  // Who else reads another tool's file is not known.
  if (host.facts.record?.inherited && !host.facts.ownFiles.has(path)) return undefined;
  const exposed = modeOf(file) === 0o600 && ((host.stats.get(path)?.mode ?? 0) & 0o077) !== 0;
  return exposed ? { path, kind: "update", note: "others can read it" } : undefined;
}

function restartsFor(host: HostState, file: WantedFile): readonly string[] {
  if ("linkTo" in file) return [];
  const found = host.files.get(file.path);
  // A secret that comes back from a peer is the one that the service loaded before the file went missing.
  const isPutBack = found === undefined && isKnown(file.content) && !kinds[file.kind].showsDiff;
  return found === file.content || (isPutBack && !file.followsSettings) ? [] : (file.restarts ?? []);
}

export function diffOf(before: string, after: string): string {
  const { hunks } = structuredPatch("", "", before, after, "", "", { context: 2 });
  const lines = hunks.flatMap((hunk) => [
    `@@ -${hunk.oldStart},${hunk.oldLines} +${hunk.newStart},${hunk.newLines} @@`,
    ...hunk.lines,
  ]);
  return lines.join("\n");
}

/** A reason for a step, from its changes. */
export function describeChanges(changes: readonly Change[]): string {
  const [first, ...others] = changes;
  if (!first) return "";
  if (others.length > 1 && changes.every(({ kind }) => kind === "create")) return "not on the host";
  const name = first.path.replace(/.*\//, "");
  const state = { create: "is missing", update: "differs", delete: "is no longer wanted" }[first.kind];
  const more = others.length > 0 ? `, and ${others.length} more` : "";
  return `${name} ${state}${more}`;
}
