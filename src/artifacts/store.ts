import { statSync } from "node:fs";
import { fileURLToPath } from "node:url";
import pLimit from "p-limit";
import type { StoredFile } from "./cache.ts";
import { type Artifact, type Image, mirrorPath } from "./catalogue.ts";
import { verifyInPlace } from "./local.ts";
import { unlessMissing } from "./missing.ts";
import type { RegistryOptions } from "./oci/registry.ts";
import { fetchThroughCache, type RemoteOptions } from "./remote.ts";
import { inMirror, type Source, type SourceOptions, sourceOf } from "./sources.ts";

export type { StoredFile } from "./cache.ts";
export type { Progress } from "./remote.ts";

export interface StoreOptions extends SourceOptions, RemoteOptions, RegistryOptions {
  /** Stores that share this unpack their bundle once. */
  readonly unpacked?: { bundle?: Promise<(artifact: Artifact) => StoredFile> };
}

export interface Store {
  readonly origin: "upstream" | "mirror" | "bundle";
  /** A verified file on this machine, to be read and never changed. Each artifact is fetched once. */
  fetch(artifact: Artifact): Promise<StoredFile>;
}

type Obtain = (artifact: Artifact) => Promise<StoredFile>;

const concurrentFetches = 4;

/** Reads and writes nothing until something is fetched, and needs no closing. */
export function openStore(options: StoreOptions): Store {
  const { origin, obtain } = chooseOrigin(options);
  const limit = pLimit(concurrentFetches);
  const fetches = new Map<string, Promise<StoredFile>>();
  return {
    origin,
    fetch(artifact) {
      const key = mirrorPath(artifact);
      const fetching =
        fetches.get(key) ??
        limit(() => {
          options.signal?.throwIfAborted();
          return obtain(artifact);
        });
      fetches.set(key, fetching);
      return fetching;
    },
  };
}

function chooseOrigin(options: StoreOptions): { readonly origin: Store["origin"]; readonly obtain: Obtain } {
  const { mirror } = options;
  if (mirror === undefined) return { origin: "upstream", obtain: fromUpstream(options) };
  const bundle = bundleAt(mirror);
  return bundle
    ? { origin: "bundle", obtain: fromBundle(bundle, options) }
    : { origin: "mirror", obtain: fromMirror(mirror, options) };
}

/** The path of a mirror that is one file. */
export function bundleAt(mirror: string | undefined): string | undefined {
  try {
    const path = mirror?.startsWith("file:///") ? fileURLToPath(mirror) : mirror;
    return path !== undefined && statSync(path).isFile() ? path : undefined;
  } catch {
    return undefined;
  }
}

function fromSource(source: Source, options: StoreOptions): Promise<StoredFile> {
  return source.kind === "local" ? verifyInPlace(source, options.signal) : fetchThroughCache(source, options);
}

function fromUpstream(options: StoreOptions): Obtain {
  const pull = async (image: Image): Promise<StoredFile> =>
    (await import("./oci/archive.ts")).pullArchive(image, options);
  return (artifact) => ("url" in artifact ? fromSource(sourceOf(artifact, options), options) : pull(artifact));
}

/** A mirror for one architecture need not name it. */
function fromMirror(mirror: string, options: StoreOptions): Obtain {
  const take: Obtain = (artifact) => fromSource(inMirror(artifact, mirror), options);
  return async (artifact) =>
    "image" in artifact && artifact.architecture
      ? ((await unlessMissing(take(artifact))) ?? take({ image: artifact.image }))
      : take(artifact);
}

function fromBundle(path: string, options: StoreOptions): Obtain {
  const { unpacked = {} } = options;
  return async (artifact) => {
    unpacked.bundle ??= import("./bundle/open.ts").then(({ openBundle }) => openBundle(path, options));
    return (await unpacked.bundle)(artifact);
  };
}
