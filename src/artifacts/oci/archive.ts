import { readFile } from "node:fs/promises";
import { basename } from "node:path";
import { KubekeelError } from "../../errors.ts";
import { entryFolder, readEntry, type StoredFile, writeEntry } from "../cache.ts";
import { type Architecture, artifactName, type Image, mirrorPath } from "../catalogue.ts";
import { chunksOf, copied } from "../chunks.ts";
import { publicUrl } from "../http.ts";
import { HttpFailure } from "../line.ts";
import { downloadInto, type RemoteOptions } from "../remote.ts";
import { packFiles, type TarFile, textFile } from "../tar.ts";
import { type Descriptor, fetchManifest, hexOf, type ImageManifest, ociIndex, unfit } from "./manifest.ts";
import { parseReference, runtimeName } from "./reference.ts";
import { type RegistryOptions, type Repository, repositoriesOf } from "./registry.ts";

/** One architecture of an image, from its registry, as an archive that containerd, podman and docker all load. */
export async function pullArchive(wanted: Image, options: RemoteOptions & RegistryOptions): Promise<StoredFile> {
  const failures: { readonly server: string; readonly error: HttpFailure }[] = [];
  for (const repository of repositoriesOf(parseReference(wanted.image), options)) {
    try {
      return await pullFrom(repository, { architecture: "amd64", ...wanted }, options);
    } catch (error) {
      if (!(error instanceof HttpFailure)) throw error;
      failures.push({ server: publicUrl(repository.url), error });
    }
  }
  // A server that answered says more than one that did not.
  const { server, error } = failures.find((one) => one.error.status) ?? failures[0] ?? {};
  throw new KubekeelError({
    code: "download-failed",
    cause: `${artifactName(wanted)} could not be pulled from ${server}: ${error?.message}`,
    fix: wayOut(error?.status),
  });
}

function wayOut(status: number | undefined): string {
  if (status === 401 || status === 403) return "check its name, and log in with `docker login` or `podman login`";
  if (status === 200 || status === 404) return "check its name and tag, and that it is made for this architecture";
  return "check this machine's network, HTTPS_PROXY and NODE_EXTRA_CA_CERTS";
}

async function pullFrom(repository: Repository, wanted: Required<Image>, options: RemoteOptions): Promise<StoredFile> {
  const { tag = "", digest = tag } = parseReference(wanted.image);
  // A tag may have moved, so it is looked up each time.
  const manifest = await fetchManifest(repository, digest, wanted.architecture, options);
  const identity = ["image", wanted.image, wanted.architecture, manifest.descriptor.digest].join(" ");
  const folder = entryFolder(options.cacheDir, basename(mirrorPath(wanted)), identity);
  const cached = await readEntry(folder, options.signal);
  if (cached) return cached;

  const config = await fetchBlob(repository, manifest.config, `${artifactName(wanted)}, its configuration`, options);
  await requireArchitecture(config, wanted.architecture);
  const blobs = new Map([[config.digest, config]]);
  for (const [index, layer] of manifest.layers.entries()) {
    const blob = await fetchBlob(repository, layer, `${artifactName(wanted)}, layer ${index + 1}`, options);
    blobs.set(blob.digest, blob);
  }
  const files = [...blobs.values()].map(
    ({ path, size, digest: hex }): TarFile => ({ name: `blobs/sha256/${hex}`, size, chunks: copied(chunksOf(path)) }),
  );
  return writeEntry(folder, packFiles([...layoutFiles(wanted.image, manifest), ...files], new Date(0), 0o644));
}

async function fetchBlob(
  repository: Repository,
  blob: Descriptor,
  name: string,
  options: RemoteOptions,
): Promise<StoredFile> {
  const expected = { digest: hexOf(blob.digest), statedBy: "the image's manifest" };
  const folder = entryFolder(options.cacheDir, "blob", blob.digest);
  return (
    (await readEntry(folder, options.signal)) ??
    repository.request(`blobs/${blob.digest}`, (url, headers) =>
      downloadInto(folder, { name, url, expected }, { ...options, headers }),
    )
  );
}

/** An image without an index tells its architecture nowhere else. */
async function requireArchitecture({ path }: StoredFile, wanted: Architecture): Promise<void> {
  const found = /"architecture"\s*:\s*"(\w+)"/.exec(await readFile(path, "utf8"))?.[1];
  if (found !== wanted) throw unfit(`it is built for ${found ?? "no architecture"}, not ${wanted}`);
}

/** An OCI image layout, with the list that older releases of docker read. */
function layoutFiles(image: string, { descriptor, bytes, config, layers }: ImageManifest): readonly TarFile[] {
  const name = runtimeName(image);
  const pathOf = ({ digest }: Descriptor): string => `blobs/sha256/${hexOf(digest)}`;
  const annotations = { "io.containerd.image.name": name, "org.opencontainers.image.ref.name": name };
  const index = { schemaVersion: 2, mediaType: ociIndex, manifests: [{ ...descriptor, annotations }] };
  const list = [{ Config: pathOf(config), RepoTags: name.includes("@") ? [] : [name], Layers: layers.map(pathOf) }];
  return [
    textFile("oci-layout", JSON.stringify({ imageLayoutVersion: "1.0.0" })),
    textFile("index.json", JSON.stringify(index)),
    textFile("manifest.json", JSON.stringify(list)),
    textFile(pathOf(descriptor), bytes),
  ];
}
