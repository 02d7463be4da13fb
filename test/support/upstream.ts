// Stands in for the upstream download sites and a registry, over a lab's mirror: `tsx upstream.ts MIRROR ADDRESS PORT`.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { createReadStream, existsSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";

const [mirror, address, port] = process.argv.slice(2);
const manifestType = "application/vnd.oci.image.manifest.v1+json";
const blobs = new Map<string, Buffer>();

function store(mediaType: string, bytes: Buffer) {
  const digest = `sha256:${createHash("sha256").update(bytes).digest("hex")}`;
  blobs.set(digest, bytes);
  return { mediaType, digest, size: bytes.length };
}

const tags = new Map<string, string>();

function digestOfTag(archive: string): string | undefined {
  if (tags.has(archive) || !existsSync(archive)) return tags.get(archive);
  const read = (name: string) => execFileSync("tar", ["-xOf", archive, name], { maxBuffer: 2 ** 30 });
  const [{ Config, Layers }] = JSON.parse(read("manifest.json").toString());
  const config = store("application/vnd.oci.image.config.v1+json", read(Config));
  const layers = Layers.map((layer: string) => store("application/vnd.oci.image.layer.v1.tar", read(layer)));
  const manifest = JSON.stringify({ schemaVersion: 2, mediaType: manifestType, config, layers });
  tags.set(archive, store(manifestType, Buffer.from(manifest)).digest);
  return tags.get(archive);
}

createServer((request, response) => {
  const { pathname } = new URL(request.url ?? "", "http://upstream");
  const [, name, kind, reference] = /^\/v2\/(?:.*\/)?([^/]+)\/(manifests|blobs)\/(.+)$/.exec(pathname) ?? [];
  const digest =
    name && (blobs.has(reference) ? reference : digestOfTag(join(mirror, "images", `${name}_${reference}.tar`)));
  const blob = digest ? blobs.get(digest) : undefined;
  if (blob) {
    const type = kind === "manifests" ? manifestType : "application/octet-stream";
    response
      .writeHead(200, { "content-type": type, "content-length": blob.length, "docker-content-digest": digest })
      .end(blob);
  } else if (!name && existsSync(join(mirror, pathname))) {
    createReadStream(join(mirror, pathname)).pipe(response);
  } else {
    response.writeHead(404).end();
  }
}).listen(Number(port), address, () => console.log("listening"));

// Its input closes when the test ends, however it ends.
process.stdin.on("end", () => process.exit()).resume();
