import type { PairPaths } from "../host/record.ts";
import type { HostState } from "../host/state.ts";
import type { Authority } from "../pki/authority.ts";
import { isKnown, type KeyPair, type Material } from "../pki/material.ts";
import type { Leaf } from "../pki/verdict.ts";
import type { WantedFile } from "./wanted-files.ts";

export function readPair({ files }: HostState, paths: PairPaths): Partial<KeyPair<string>> {
  return { certificate: files.get(paths.certificate), key: files.get(paths.key) };
}

/** The key goes first, so that an interrupted run never leaves a certificate whose key is lost. */
export function leafFiles(paths: PairPaths, { certificate, key, fault }: Leaf): readonly WantedFile[] {
  return [
    { path: paths.key, kind: "secret", content: key, note: "new key" },
    { path: paths.certificate, kind: "certificate", content: certificate, note: fault && `issued: ${fault}` },
  ];
}

/** A host that does not sign gets no `key` path, and so no key. */
export function authorityFiles(
  paths: { readonly certificate: string; readonly key?: string },
  { certificate, key, found, rotation }: Authority,
  restarts: readonly string[],
): readonly WantedFile[] {
  const change =
    (found && "renewed, with the same key") || (rotation && `as the rotation's ${rotation.phase} phase has it`);
  return [
    ...(paths.key && key ? [{ path: paths.key, kind: "secret", content: key, note: provenance(key) } as const] : []),
    {
      path: paths.certificate,
      kind: "certificate",
      content: certificate,
      note: change ?? provenance(certificate),
      restarts,
    },
  ];
}

export function provenance(shared: Material): string {
  return isKnown(shared) ? "copied from its peers" : "new";
}
