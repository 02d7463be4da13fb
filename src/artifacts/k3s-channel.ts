import { readFile } from "node:fs/promises";
import { KubekeelError } from "../errors.ts";
import { get, HttpFailure, type HttpOptions, publicUrl } from "./http.ts";
import { k3sUpdateServer, parseK3sRelease } from "./k3s.ts";
import { readStart } from "./remote.ts";
import { type SourceOptions, sourceOf } from "./sources.ts";

const channels = `${k3sUpdateServer}/v1-release/channels`;

/** The release that a channel leads to now. Upstream has one list of all channels; a mirror has a file for each. */
export async function lookUpChannel(channel: string, options: SourceOptions & HttpOptions): Promise<string> {
  const isMirrored = options.mirror !== undefined;
  const source = sourceOf(
    { name: `the channel ${channel}`, url: isMirrored ? `${channels}/${channel}` : channels },
    options,
  );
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
