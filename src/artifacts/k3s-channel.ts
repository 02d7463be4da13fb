import { readFile } from "node:fs/promises";
import { KubekeelError } from "../errors.ts";
import type { Download } from "./catalogue.ts";
import { get, publicUrl } from "./http.ts";
import { k3sUpdateServer, parseK3sRelease } from "./k3s.ts";
import { HttpFailure } from "./line.ts";
import { readStart } from "./remote.ts";
import { type Source, sourceOf } from "./sources.ts";
import { bundleAt, openStore, type StoreOptions } from "./store.ts";

const channels = `${k3sUpdateServer}/v1-release/channels`;

/** Upstream has one list of all channels. A mirror has this file for each, which holds a release's name. */
export function channelFile(channel: string): Download {
  return { name: `the channel ${channel}`, url: `${channels}/${channel}` };
}

/** The release that a channel leads to now. */
export async function lookUpChannel(channel: string, options: StoreOptions): Promise<string> {
  const isMirrored = options.mirror !== undefined;
  const file = channelFile(channel);
  // Not through the store, whose cache would keep the answer for ever.
  const source: Source = bundleAt(options.mirror)
    ? { kind: "local", name: file.name, path: (await openStore(options).fetch(file)).path }
    : sourceOf(isMirrored ? file : { ...file, url: channels }, options);
  const place = source.kind === "local" ? source.path : publicUrl(source.url);
  const refuse = (code: "download-failed" | "artifact-invalid", why: string): never => {
    const otherwise = isMirrored ? "write a release's name into that file" : "check this machine's network";
    throw new KubekeelError({
      code,
      cause: `k3s's channel ${channel} could not be looked up at ${place}: ${why}`,
      fix: `set k3s_version to a release such as v1.34.3+k3s1, or ${otherwise}`,
    });
  };

  const reading = source.kind === "local" ? readFile(source.path, "utf8") : get(source.url, options, readStart);
  const text = await reading.catch((error) => {
    if (error instanceof HttpFailure) return refuse("download-failed", error.message);
    if (source.kind !== "local") throw error;
    return refuse(
      "download-failed",
      error.code === "ENOENT" ? "there is no such file" : `it cannot be read (${error.code})`,
    );
  });
  return (
    parseK3sRelease(isMirrored ? text : latestIn(text, channel)) ??
    refuse("artifact-invalid", "no release is named for it")
  );
}

function latestIn(list: string, channel: string): string {
  try {
    const { data }: { data: { id: string; latest: string }[] } = JSON.parse(list);
    return String(data.find(({ id }) => id === channel)?.latest);
  } catch {
    return "";
  }
}
