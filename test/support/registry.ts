import { execFileSync, spawn } from "node:child_process";
import { createHash, createSign, randomUUID, X509Certificate } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { gzipSync } from "node:zlib";

const program = join(import.meta.dirname, "../../node_modules/.cache/tools/docker-registry/usr/bin/docker-registry");
const login = Buffer.from("operator:open sesame").toString("base64");

/** One platform of an image. Its layers are plain tars. */
export interface Build {
  readonly architecture: string;
  readonly layers: readonly Buffer[];
  readonly config?: object;
}

const formats = {
  oci: {
    index: "application/vnd.oci.image.index.v1+json",
    manifest: "application/vnd.oci.image.manifest.v1+json",
    config: "application/vnd.oci.image.config.v1+json",
    layer: "application/vnd.oci.image.layer.v1.tar+gzip",
  },
  docker: {
    index: "application/vnd.docker.distribution.manifest.list.v2+json",
    manifest: "application/vnd.docker.distribution.manifest.v2+json",
    config: "application/vnd.docker.container.image.v1+json",
    layer: "application/vnd.docker.image.rootfs.diff.tar.gzip",
  },
};

export const digestOf = (bytes: Buffer): string => `sha256:${createHash("sha256").update(bytes).digest("hex")}`;

/** Debian's docker-registry on loopback, with token authentication. Anyone may pull, but for `private/...`. */
export async function startRegistry(folder: string) {
  mkdirSync(folder, { recursive: true });
  const tokens = await startTokenServer(folder);
  const auth = { realm: tokens.url, service: "registry", issuer: "tests", rootcertbundle: join(folder, "issuer.crt") };
  const storage = { filesystem: { rootdirectory: join(folder, "storage") } };
  const config = { version: "0.1", storage, auth: { token: auth }, http: { addr: "127.0.0.1:0" } };
  writeFileSync(join(folder, "config.yml"), JSON.stringify(config));

  // It ends with its input, however the test ends.
  const script = '"$@" >/dev/null & exec 2>&-; read -r _; kill $!';
  const server = spawn("sh", ["-c", script, "sh", program, "serve", join(folder, "config.yml")], { env: {} });
  const host = await new Promise<string>((resolve, reject) => {
    const lines = createInterface({ input: server.stderr });
    lines.on("line", (line) => {
      const address = /listening on ([\d.:]+)/.exec(line)?.[1];
      if (address) resolve(address);
    });
    lines.on("close", () => reject(new Error("the registry has ended")));
  });
  writeFileSync(join(folder, "logins.json"), JSON.stringify({ auths: { [host]: { auth: login } } }));

  async function send(repository: string, method: string, path: string, body?: Buffer, type?: string) {
    const headers = {
      authorization: `Bearer ${tokens.issue(repository, ["pull", "push"])}`,
      ...(type && { "content-type": type }),
    };
    const response = await fetch(new URL(path, `http://${host}/v2/${repository}/`), { method, headers, body });
    if (!response.ok) throw new Error(`${method} ${path}: ${await response.text()}`);
    return response;
  }

  /** With one build there is no index. Resolves to the digest that the tag leads to. */
  async function push(repository: string, tag: string, builds: readonly Build[], format: keyof typeof formats = "oci") {
    const types = formats[format];
    const described = (mediaType: string, bytes: Buffer) => ({
      mediaType,
      digest: digestOf(bytes),
      size: bytes.length,
    });
    const blob = async (mediaType: string, bytes: Buffer) => {
      const upload = (await send(repository, "POST", "blobs/uploads/")).headers.get("location");
      await send(repository, "PUT", `${upload}&digest=${digestOf(bytes)}`, bytes, "application/octet-stream");
      return described(mediaType, bytes);
    };
    const manifest = async (mediaType: string, fields: object, name?: string) => {
      const bytes = Buffer.from(JSON.stringify({ schemaVersion: 2, mediaType, ...fields }));
      await send(repository, "PUT", `manifests/${name ?? digestOf(bytes)}`, bytes, mediaType);
      return described(mediaType, bytes);
    };

    const manifests = [];
    for (const { architecture, layers, config } of builds) {
      const platform = { architecture, os: "linux" };
      const rootfs = { type: "layers", diff_ids: layers.map(digestOf) };
      const fields = {
        config: await blob(types.config, Buffer.from(JSON.stringify({ ...platform, rootfs, config }))),
        layers: await Promise.all(layers.map((layer) => blob(types.layer, gzipSync(layer, { level: 1 })))),
      };
      manifests.push({ ...(await manifest(types.manifest, fields, builds.length === 1 ? tag : undefined)), platform });
    }
    return (builds.length === 1 ? manifests[0] : await manifest(types.index, { manifests }, tag)).digest;
  }

  function stop(): void {
    server.stdin.end();
    tokens.stop();
  }
  return { host, loginFile: join(folder, "logins.json"), storage: storage.filesystem.rootdirectory, push, stop };
}

async function startTokenServer(folder: string) {
  const request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=tests -days 2 -keyout issuer.key -out issuer.crt";
  execFileSync("openssl", request.split(" "), { cwd: folder, stdio: "ignore" });
  const [key, certificate] = ["key", "crt"].map((ending) => readFileSync(join(folder, `issuer.${ending}`)));
  const header = { typ: "JWT", alg: "RS256", x5c: [new X509Certificate(certificate).raw.toString("base64")] };

  function issue(name: string, actions: readonly string[]): string {
    const now = Math.floor(Date.now() / 1000);
    const times = { iat: now, nbf: now - 60, exp: now + 600 };
    const claims = {
      iss: "tests",
      aud: "registry",
      jti: randomUUID(),
      ...times,
      access: [{ type: "repository", name, actions }],
    };
    const signed = [header, claims].map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".");
    return `${signed}.${createSign("SHA256").update(signed).sign(key, "base64url")}`;
  }

  const server = createServer(({ url, headers }, response) => {
    const [, name] = new URL(url, "http://tokens").searchParams.get("scope").split(":");
    const mayPull = !name.startsWith("private/") || headers.authorization === `Basic ${login}`;
    response.end(JSON.stringify({ token: issue(name, mayPull ? ["pull"] : []) }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}/token`,
    issue,
    stop: () => server.close().closeAllConnections(),
  };
}

/** An image of the lab's mirror. */
export function buildIn(archive: string): Build {
  const read = (name: string) => execFileSync("tar", ["-xOf", archive, name], { maxBuffer: 2 ** 30 });
  const [{ Config, Layers }] = JSON.parse(read("manifest.json").toString());
  const { architecture, config } = JSON.parse(read(Config).toString());
  return { architecture, config, layers: Layers.map(read) };
}
