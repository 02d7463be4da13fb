import type { BundledFile } from "../../artifacts/bundle/format.ts";
import { entryFolder, type StoredFile, writeEntry } from "../../artifacts/cache.ts";
import { type Artifact, artifactName, mirrorPath } from "../../artifacts/catalogue.ts";
import { startingWith } from "../../artifacts/chunks.ts";
import { channelFile } from "../../artifacts/k3s-channel.ts";
import { unlessMissing } from "../../artifacts/missing.ts";
import { openStore } from "../../artifacts/store.ts";
import { problemsOf, refuseIfAny } from "../../errors.ts";
import { networkImages, networkInputOf } from "../../kubernetes/network/packaged.ts";
import type { Fleet } from "../fleet.ts";
import { bundleContents, registryMirrorsOf } from "./contents.ts";
import type { BundleSurvey } from "./survey.ts";

/** Downloads a bundle's files, and says where each is on this machine. It refuses with all that cannot be had. */
export async function gatherBundle(
  fleet: Fleet,
  { spec, platformsOf }: BundleSurvey,
): Promise<ReadonlyMap<BundledFile, string>> {
  const { kubernetes, versions, k3s, remembered } = spec;
  const store = openStore({
    ...fleet.downloads,
    rewrites: spec.downloadRewrites,
    registryMirrors: registryMirrorsOf(spec),
  });
  // No address bears on which images there are.
  const anywhere = { endpoint: { host: "localhost", port: 1 }, etcdUrls: [] };
  const network =
    kubernetes && !kubernetes.inherited ? networkInputOf(kubernetes, versions.kubernetes, anywhere) : undefined;
  const { needed, spare } = bundleContents(spec, platformsOf, network ? await networkImages(network, store) : []);

  const found = new Map<string, readonly [Artifact, StoredFile]>();
  const keep = (artifact: Artifact, file: StoredFile | undefined): void => {
    if (file) found.set(mirrorPath(artifact), [artifact, file]);
  };
  const outcomes = await Promise.allSettled([
    ...needed.map(async (artifact) => keep(artifact, await store.fetch(artifact))),
    ...spare.map(async (artifact) => keep(artifact, await unlessMissing(store.fetch(artifact)))),
  ]);
  fleet.signal.throwIfAborted();
  const failures = new Set(outcomes.flatMap((outcome) => (outcome.status === "rejected" ? [outcome.reason] : [])));
  refuseIfAny([...failures].flatMap((error) => problemsOf(error)));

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
