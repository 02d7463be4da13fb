import pLimit from "p-limit";
import type { StoredFile } from "./cache.ts";
import { type Artifact, mirrorPath } from "./catalogue.ts";
import { verifyInPlace } from "./local.ts";
import { fetchThroughCache, type RemoteOptions } from "./remote.ts";
import { type SourceOptions, sourceOf } from "./sources.ts";

export type { StoredFile } from "./cache.ts";
export type { Progress } from "./remote.ts";

export interface StoreOptions extends SourceOptions, RemoteOptions {}

export interface Store {
  /** A verified file on this machine, to be read and never changed. Each artifact is fetched once. */
  fetch(artifact: Artifact): Promise<StoredFile>;
}

const concurrentFetches = 4;

/** Touches neither disk nor network until something is fetched, and needs no closing. */
export function openStore(options: StoreOptions): Store {
  const limit = pLimit(concurrentFetches);
  const fetches = new Map<string, Promise<StoredFile>>();

  async function obtain(artifact: Artifact): Promise<StoredFile> {
    options.signal?.throwIfAborted();
    const source = sourceOf(artifact, options);
    return source.kind === "local" ? verifyInPlace(source, options.signal) : fetchThroughCache(source, options);
  }

  return {
    fetch(artifact) {
      const key = mirrorPath(artifact);
      const fetching = fetches.get(key) ?? limit(obtain, artifact);
      fetches.set(key, fetching);
      return fetching;
    },
  };
}
