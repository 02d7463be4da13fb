import { readdirSync } from "node:fs";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { checkK3sRelease, k3sReleaseFolder, parseK3sRelease } from "../../../artifacts/k3s.ts";
import type { Variables } from "../../../inventory/types.ts";
import type { Strings } from "../../cluster.ts";
import { SettingsReader } from "../../reader.ts";

/** The channel that must be looked up: for a new cluster, or when the inventory names another than last time. */
export function channelToLookUp(read: SettingsReader): string | undefined {
  const asked = read.reading("k3s_version") && read.get("k3s_version");
  const { k3s_version: kept, k3s_channel: keptChannel } = read.source.defaults;
  if (asked === undefined) return kept === undefined ? "stable" : undefined;
  return parseK3sRelease(asked) || (kept !== undefined && asked === keptChannel) ? undefined : asked;
}

export interface Release {
  /** Empty while a channel has not been looked up. */
  readonly version: string;
  readonly remembered: Variables;
}

/** `found` is where `channelToLookUp` led. */
export function readRelease(read: SettingsReader, found: string | undefined): Release {
  const channel = channelToLookUp(read);
  const pinned = read.reading("k3s_version") && parseK3sRelease(read.get("k3s_version") ?? "");
  const kept = read.source.defaults;
  const version = pinned || parseK3sRelease(String(channel ? found : kept.k3s_version));
  if (version === undefined) return { version: "", remembered: channel ? { k3s_version: channel } : {} };

  for (const problem of checkK3sRelease(version)) {
    read.refuse(
      ["k3s_version"],
      channel ? { ...problem, cause: `in the channel ${channel}, ${problem.cause}` } : problem,
    );
  }
  const followed = adoptedChannel(read) ?? (pinned ? "" : (channel ?? kept.k3s_channel ?? ""));
  return { version, remembered: { k3s_version: `v${version}`, k3s_channel: followed } };
}

/** The channel that the inventory names at an adoption counts as having led to the release that runs. */
function adoptedChannel({ source }: SettingsReader): string | undefined {
  const inventory = source.running && new SettingsReader({ ...source, running: undefined });
  const asked = inventory?.reading("k3s_version") && inventory.get("k3s_version");
  return asked && !parseK3sRelease(asked) ? asked : undefined;
}

/** Whether nodes get the release's images, and the directory that stands in for its downloads, if one does. */
export function readAirgap(
  read: SettingsReader,
  host: string,
  version: string,
): { airgap: boolean; rewrites: Strings } {
  const named = read.get("airgap_dir");
  if (!read.get("k3s_airgap") && named === undefined) return { airgap: false, rewrites: {} };

  // ansible-role-k3s takes the program from the playbook's `files`.
  const directory = resolve(String(read.source.variablesOf(host).get("playbook_dir")), named ?? "files");
  const files = listing(directory);
  const hasProgram = files.some((file) => /^k3s(-a(md|rm)64)?$/.test(file));
  if (named === undefined && !hasProgram) return { airgap: true, rewrites: {} };

  const setting = named === undefined ? "k3s_airgap" : "airgap_dir";
  if (!parseK3sRelease(read.reading("k3s_version") ? (read.get("k3s_version") ?? "") : "")) {
    const cause = `${setting} takes k3s from a directory, and no variable says which release that is`;
    read.refuse([setting, "k3s_version"], { cause, fix: "set k3s_version to it" });
  }
  const archives = files.filter((file) => /\.tar(\.\w+)?$/.test(file));
  for (const file of archives.filter((each) => named !== undefined && !each.startsWith("k3s-airgap-images"))) {
    const cause = `${file} in airgap_dir is not given to the nodes, which get only k3s's own images`;
    read.warn([setting], { cause, fix: "push its images to a registry, or copy it to agent/images in their data-dir" });
  }
  return {
    // A directory with the program alone is for nodes that pull from a registry of their own.
    airgap: !hasProgram || archives.some((file) => file.startsWith("k3s-airgap-images")),
    rewrites: { [`${k3sReleaseFolder(version)}/`]: `${pathToFileURL(directory).href}/` },
  };
}

/** A cluster that needs no download can be planned from a machine that lacks the directory. */
function listing(directory: string): string[] {
  try {
    return readdirSync(directory);
  } catch {
    return [];
  }
}
