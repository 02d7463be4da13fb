// A bundle is a tar of a mirror's tree, checksum files and all, with an index as its first entry.

import type { Architecture } from "../catalogue.ts";

export const bundleFormat = 1;
export const indexName = "bundle.json";

export interface BundleIndex {
  readonly format: typeof bundleFormat;
  readonly cluster: string;
  readonly created: string;
  readonly architectures: readonly Architecture[];
  /** Sorted by path. */
  readonly files: readonly BundledFile[];
}

export interface BundledFile {
  /** For people: "kubelet 1.34.3". */
  readonly name: string;
  readonly path: string;
  readonly size: number;
  readonly sha256: string;
}
