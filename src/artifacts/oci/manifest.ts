import { createHash } from "node:crypto";
import type { Architecture } from "../catalogue.ts";
import { requireChecksum } from "../checksums.ts";
import { splitHead } from "../chunks.ts";
import { get } from "../http.ts";
import { HttpFailure, type HttpOptions } from "../line.ts";
import type { Repository } from "./registry.ts";

export interface Descriptor {
  readonly mediaType: string;
  readonly digest: string;
  readonly size: number;
  readonly platform?: { readonly os: string; readonly architecture: string };
}

export interface ImageManifest {
  readonly descriptor: Descriptor;
  /** As the registry has them, since the digest is theirs. */
  readonly bytes: Buffer;
  readonly config: Descriptor;
  readonly layers: readonly Descriptor[];
}

interface Document {
  readonly mediaType?: string;
  readonly manifests?: readonly Descriptor[];
  readonly config?: Descriptor;
  readonly layers?: readonly Descriptor[];
}

const ociManifest = "application/vnd.oci.image.manifest.v1+json";
export const ociIndex = "application/vnd.oci.image.index.v1+json";
const accept = [
  ociIndex,
  ociManifest,
  "application/vnd.docker.distribution.manifest.list.v2+json",
  "application/vnd.docker.distribution.manifest.v2+json",
].join(", ");
const mostBytes = 4 << 20;

/** Follows an index to the architecture's manifest. `name` is a tag or a digest, and a digest is checked. */
export async function fetchManifest(
  repository: Repository,
  name: string,
  architecture: Architecture,
  options: HttpOptions,
): Promise<ImageManifest> {
  const { head: bytes } = await repository.request(`manifests/${name}`, (url, headers) =>
    get(url, { ...options, headers: { ...headers, accept } }, ({ chunks }) => splitHead(chunks, mostBytes)),
  );
  const sha256 = createHash("sha256").update(bytes).digest("hex");
  if (name.includes(":")) {
    requireChecksum({ digest: hexOf(name), statedBy: "its name" }, sha256, `a manifest of ${repository.url}`);
  }

  const { mediaType = ociManifest, manifests, config, layers } = parse(bytes);
  if (config && Array.isArray(layers)) {
    return { descriptor: { mediaType, digest: `sha256:${sha256}`, size: bytes.length }, bytes, config, layers };
  }
  if (!Array.isArray(manifests)) throw unfit("the answer is no manifest of an OCI or Docker v2 image");
  const own = manifests.find(({ platform }) => platform?.os === "linux" && platform.architecture === architecture);
  if (!own) throw unfit(`it is not built for linux/${architecture}`);
  return fetchManifest(repository, `sha256:${hexOf(own.digest)}`, architecture, options);
}

/** A digest goes into URLs and file names, so nothing else may pass for one. */
export function hexOf(digest: string): string {
  const hex = /^sha256:([0-9a-f]{64})$/.exec(digest)?.[1];
  if (!hex) throw unfit("it has a digest that is no SHA-256");
  return hex;
}

export function unfit(reason: string): HttpFailure {
  return new HttpFailure(reason, { status: 200, mayPass: false });
}

function parse(bytes: Buffer): Document {
  try {
    return JSON.parse(bytes.toString()) ?? {};
  } catch {
    return {};
  }
}
