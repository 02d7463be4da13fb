// The k3s releases that the tests install: real ones if KUBEKEEL_K3S_MIRROR names a mirror, or else the stand-in's.
import { createHash, randomBytes } from "node:crypto";
import { mkdir, readdir, symlink, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { build } from "tsdown";
import { buildOnce } from "../../../src/lab/cache.ts";
import { fillMirror } from "../../../src/lab/mirror.ts";
import { labCache } from "../../../src/lab/request.ts";

export interface Releases {
  /** Oldest first, such as `v1.33.4+k3s1`. */
  readonly names: readonly string[];
  /** The mirror's `github.com/k3s-io`. */
  readonly directory: string;
  /** Files that every host must have in `standInHome`. */
  readonly programs: readonly string[];
}

const realMirror = process.env.KUBEKEEL_K3S_MIRROR;
export const isRealK3s = Boolean(realMirror);
export const standInHome = "/usr/lib/k3s-stand-in";

const downloads = "k3s/releases/download";
const standInReleases = ["v1.33.4+k3s1", "v1.33.4+k3s2", "v1.34.3+k3s1"];
const [arch, binaryName] = process.arch === "arm64" ? ["arm64", "k3s-arm64"] : ["amd64", "k3s"];

/** The stand-in's binary is filled up to `binaryBytes`. */
export async function prepareReleases(scratch: string, binaryBytes = 0): Promise<Releases> {
  if (realMirror) {
    const directory = resolve(realMirror, "github.com/k3s-io");
    const names = (await readdir(join(directory, downloads))).sort(new Intl.Collator("en", { numeric: true }).compare);
    return { names, directory, programs: [] };
  }
  const directory = join(scratch, "k3s-io");
  const filling = randomBytes(binaryBytes);
  for (const release of standInReleases) await publish(join(directory, downloads, release), release, filling);
  return { names: standInReleases, directory, programs: [await realPrograms(), await bundle(scratch)] };
}

/** For `--mirror`: the releases, a `stable` channel that leads to the oldest, and the etcd of the lab's mirror. */
export async function writeMirror(mirror: string, { names, directory }: Releases, labMirror: string): Promise<void> {
  const channels = join(mirror, "update.k3s.io/v1-release/channels");
  await mkdir(channels, { recursive: true });
  await writeFile(join(channels, "stable"), `${names[0]}\n`);
  await mkdir(join(mirror, "github.com"));
  await symlink(directory, join(mirror, "github.com/k3s-io"));
  await symlink(join(labMirror, "github.com/etcd-io"), join(mirror, "github.com/etcd-io"));
}

function launcher(release: string): string {
  return `#!/bin/sh
[ "\${0##*/}" != kubectl ] || set -- kubectl "$@"
case $1 in
  --version | -v)
    printf 'k3s version %s (00000000)\\ngo version none\\n' '${release}'
    exit ;;
  kubectl)
    shift
    export KUBECONFIG="\${KUBECONFIG:-/etc/rancher/k3s/k3s.yaml}"
    exec ${standInHome}/${release.replace(/\+.*/, "")}/kubectl "$@" ;;
esac
exec ${standInHome}/node ${standInHome}/k3s.cjs '${release}' "$@"
`;
}

async function publish(folder: string, release: string, filling: Buffer): Promise<void> {
  const files = {
    [binaryName]: Buffer.concat([Buffer.from(launcher(release)), filling]),
    // Nothing opens it.
    [`k3s-airgap-images-${arch}.tar.zst`]: Buffer.from(`the images of ${release}\n`),
  };
  await mkdir(folder, { recursive: true });
  let checksums = "";
  for (const [name, content] of Object.entries(files).toReversed()) {
    await writeFile(join(folder, name), content);
    checksums += `${createHash("sha256").update(content).digest("hex")}  ${name}\n`;
  }
  await writeFile(join(folder, `sha256sum-${arch}.txt`), checksums);
}

/** This machine's Node.js, and etcd, kube-apiserver and kubectl from the lab's mirror. */
async function realPrograms(): Promise<string> {
  const [cache, context] = [labCache(undefined, process.env), { env: process.env }];
  const kubernetes = [...new Set(standInReleases.map((release) => release.replace(/^v|\+.*/g, "")))];
  const { directory, versions } = await fillMirror(kubernetes, cache, context);
  const script = `
cd "$out"
install "$node" node
tar -xzf "$mirror/github.com/etcd-io/etcd/releases/download/v$etcd/etcd-v$etcd-linux-$arch.tar.gz" --strip-components=1
for version in $kubernetes; do
  install -D "$mirror/dl.k8s.io/release/v$version/bin/linux/$arch/kubectl" "v$version/kubectl"
  tar -xOf "$mirror/images/kube-apiserver_v$version.tar" layer.tar |
    tar -x -C "v$version" --strip-components=4 ./usr/local/bin/kube-apiserver
done`;
  const variables = {
    node: process.execPath,
    node_version: process.version,
    mirror: directory,
    etcd: versions.etcd_version,
    kubernetes: kubernetes.join(" "),
  };
  return buildOnce({ name: "k3s-stand-in", title: "the k3s stand-in's programs", script, variables }, cache, context);
}

async function bundle(scratch: string): Promise<string> {
  const outDir = join(scratch, "stand-in");
  await build({
    config: false,
    entry: { k3s: join(import.meta.dirname, "stand-in/main.ts") },
    outDir,
    format: "cjs",
    fixedExtension: true,
    dts: false,
    logLevel: "error",
    deps: { alwaysBundle: [/./], onlyBundle: false },
  });
  return outDir;
}
