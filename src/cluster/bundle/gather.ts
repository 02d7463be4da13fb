import type { BundledFile } from "../../artifacts/bundle/format.ts";
import { entryFolder, type StoredFile, writeEntry } from "../../artifacts/cache.ts";
import { type Artifact, artifactName, mirrorPath } from "../../artifacts/catalogue.ts";
import { startingWith } from "../../artifacts/chunks.ts";
import { channelFile } from "../../artifacts/k3s-channel.ts";
import { unlessMissing } from "../../artifacts/missing.ts";
import { openStore, type Store } from "../../artifacts/store.ts";
import { architectureOf } from "../../engine/program-review.ts";
import { networkImages, networkInputOf } from "../../kubernetes/network/packaged.ts";
import type { ClusterSpec } from "../../spec/cluster.ts";
import type { Examination } from "../examine.ts";
import type { Fleet } from "../fleet.ts";
import { refuseFailures } from "../supplies.ts";
import { bundleContents, type Platform, registryMirrorsOf } from "./contents.ts";
import type { BundleSurvey } from "./survey.ts";

/** Downloads a bundle's files, and says where each is on this machine. It refuses with all that cannot be had. */
export async function gatherBundle(
  fleet: Fleet,
  { spec, platformsOf }: BundleSurvey,
): Promise<ReadonlyMap<BundledFile, string>> {
  const { k3s, remembered } = spec;
  const store = openStore({
    ...fleet.downloads,
    rewrites: spec.downloadRewrites,
    registryMirrors: registryMirrorsOf(spec),
  });
  const { needed, spare } = bundleContents(spec, platformsOf, await networkImagesOf(spec, store));

  const found = new Map<string, readonly [Artifact, StoredFile]>();
  const keep = (artifact: Artifact, file: StoredFile | undefined): void => {
    if (file) found.set(mirrorPath(artifact), [artifact, file]);
  };
  await refuseFailures(fleet, [
    ...needed.map(async (artifact) => keep(artifact, await store.fetch(artifact))),
    ...spare.map(async (artifact) => keep(artifact, await unlessMissing(store.fetch(artifact)))),
  ]);

  const channel = remembered.defaults.k3s_channel;
  if (k3s && channel) {
    const file = channelFile(String(channel));
    const folder = entryFolder(fleet.downloads.cacheDir, "channel", k3s.version);
    keep(file, await writeEntry(folder, startingWith(Buffer.from(`v${k3s.version}\n`))));
  }
  return new Map(
    [...found]
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .map(([path, [artifact, file]]) => [
        { name: artifactName(artifact), path, size: file.size, sha256: file.digest },
        file.path,
      ]),
  );
}

/** For a command in stages: the first changes the hosts, and only a later one knows what it installs on the blank ones. */
export async function requireBundleForBlankHosts(
  fleet: Fleet,
  { spec, hosts }: Pick<Examination, "spec" | "hosts">,
): Promise<void> {
  const store = openStore({ ...fleet.downloads, rewrites: {} });
  const blank = new Map(
    hosts.filter(({ facts }) => facts.ownFiles.size === 0 && !facts.record).map((host) => [host.name, host]),
  );
  if (store.origin !== "bundle" || blank.size === 0) return;
  const platformsOf = (name: string): readonly Platform[] => {
    const host = blank.get(name);
    return host ? [{ architecture: architectureOf(host), glibc: host.facts.glibc }] : [];
  };
  const { needed } = bundleContents(spec, platformsOf, await networkImagesOf(spec, store));
  await refuseFailures(
    fleet,
    needed.map((artifact) => store.fetch(artifact)),
  );
}

async function networkImagesOf({ kubernetes, versions }: ClusterSpec, store: Store): Promise<readonly string[]> {
  // No address bears on which images there are.
  const anywhere = { endpoint: { host: "localhost", port: 1 }, etcdUrls: [] };
  const network = kubernetes && networkInputOf(kubernetes, versions.kubernetes, anywhere);
  return network ? networkImages(network, store) : [];
}
