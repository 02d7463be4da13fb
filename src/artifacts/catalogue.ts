import { helmVersion, isAtLeast, type Versions } from "./versions.ts";

export const architectureNames = ["amd64", "arm64"] as const;

export type Architecture = (typeof architectureNames)[number];
export type Program = "etcd" | "containerd" | "runc" | "cni-plugins" | "kubeadm" | "kubelet" | "kubectl";

/** A file as its makers publish it. */
export interface Download {
  /** For people: "kubelet 1.34.3". */
  readonly name: string;
  readonly url: string;
  /** The makers' checksum file. */
  readonly checksumUrl?: string;
  /** A checksum that kubekeel carries, for makers who publish none. */
  readonly sha256?: string;
  /** People copy its release folder whole, so the makers' checksum file counts in a mirror too. */
  readonly isCopiedWithChecksums?: boolean;
  /** What it may be called in a directory that the inventory names, if not as upstream. The first that exists counts. */
  readonly localNames?: readonly string[];
}

export interface Image {
  readonly image: string;
  readonly architecture?: Architecture;
}

export type Artifact = Download | Image;

const versionKeys: Readonly<Record<Program, keyof Versions>> = {
  etcd: "etcd",
  containerd: "containerd",
  runc: "runc",
  "cni-plugins": "cniPlugins",
  kubeadm: "kubernetes",
  kubelet: "kubernetes",
  kubectl: "kubernetes",
};

export function programVersion(program: Program, versions: Versions): string {
  return versions[versionKeys[program]];
}

/** containerd's usual build needs this C library, which RHEL 8, Debian 11 and Ubuntu 20.04 lack. */
const containerdGlibc = "2.34";

export function programDownload(
  program: Program,
  versions: Versions,
  architecture: Architecture,
  glibc = containerdGlibc,
): Download {
  const version = programVersion(program, versions);
  const { folder, file, checksums } = releaseFiles(program, version, architecture, glibc);
  return { name: `${program} ${version}`, url: `${folder}/${file}`, checksumUrl: `${folder}/${checksums}` };
}

interface ReleaseFiles {
  readonly folder: string;
  readonly file: string;
  readonly checksums: string;
}

function releaseFiles(program: Program, version: string, architecture: Architecture, glibc: string): ReleaseFiles {
  switch (program) {
    case "etcd": {
      const file = `etcd-v${version}-linux-${architecture}.tar.gz`;
      return { folder: githubRelease("etcd-io/etcd", version), file, checksums: "SHA256SUMS" };
    }
    case "containerd": {
      const build = isAtLeast(glibc, containerdGlibc) ? "containerd" : "containerd-static";
      const file = `${build}-${version}-linux-${architecture}.tar.gz`;
      return { folder: githubRelease("containerd/containerd", version), file, checksums: `${file}.sha256sum` };
    }
    case "runc": {
      const file = `runc.${architecture}`;
      return { folder: githubRelease("opencontainers/runc", version), file, checksums: "runc.sha256sum" };
    }
    case "cni-plugins": {
      const file = `cni-plugins-linux-${architecture}-v${version}.tgz`;
      return { folder: githubRelease("containernetworking/plugins", version), file, checksums: `${file}.sha256` };
    }
    case "kubeadm":
    case "kubelet":
    case "kubectl": {
      const folder = `https://dl.k8s.io/release/v${version}/bin/linux/${architecture}`;
      return { folder, file: program, checksums: `${program}.sha256` };
    }
  }
}

function githubRelease(repository: string, version: string): string {
  return `https://github.com/${repository}/releases/download/v${version}`;
}

const calicoFiles = "https://github.com/projectcalico/calico/raw";
const flannelFiles = "https://github.com/flannel-io/flannel/raw";

/** Checksums of the files at these git tags, for which their makers publish none. */
const pinnedChecksums: Readonly<Record<string, string>> = {
  [`${calicoFiles}/v3.32.1/manifests/calico.yaml`]: "a1df919d9721cf667accdc3e72848911b0cb25cfab7d2478ad0c996302c95744",
  [`${calicoFiles}/v3.32.1/manifests/calico-etcd.yaml`]:
    "1d9a209976d7f2874cd5a9a74f5fa5e8d065e890d4b3e1cb136c6df550d18521",
  [`${calicoFiles}/v3.31.7/manifests/calico.yaml`]: "d6d8a489a4ed8e5b8efd8b339047b496ca657b55ee2e3618e791507b0a853e8d",
  [`${calicoFiles}/v3.31.7/manifests/calico-etcd.yaml`]:
    "803b42e41514056216773c7da85d7c391c5dbd3a042eb2f602026efcc5c9c0ed",
  [`${flannelFiles}/v0.28.9/Documentation/kube-flannel.yml`]:
    "e875824be2f552b45711dbda91af81b17eb961d00025d914d9fef18fad8f09c0",
  [`${flannelFiles}/v0.28.4/Documentation/kube-flannel.yml`]:
    "0bd380eb4954227c903bdea96dc9254650badd2d45ebe31978a47c3ffe2e9727",
};

export function calicoManifest(version: string, datastore: "kubernetes" | "etcd"): Download {
  const url = `${calicoFiles}/v${version}/manifests/${datastore === "etcd" ? "calico-etcd" : "calico"}.yaml`;
  return { name: `calico ${version}`, url, sha256: pinnedChecksums[url] };
}

export function flannelManifest(version: string): Download {
  const url = `${flannelFiles}/v${version}/Documentation/kube-flannel.yml`;
  return { name: `flannel ${version}`, url, sha256: pinnedChecksums[url] };
}

export function ciliumChart(version: string): Download {
  const folder = "https://helm.cilium.io";
  return { name: `cilium ${version}`, url: `${folder}/cilium-${version}.tgz`, checksumUrl: `${folder}/index.yaml` };
}

/** For the operator's machine, which Node.js names by `process.platform` and `process.arch`. */
export function helmDownload({ platform, arch }: { readonly platform: string; readonly arch: string }): Download {
  const url = `https://get.helm.sh/helm-v${helmVersion}-${platform}-${arch === "x64" ? "amd64" : arch}.tar.gz`;
  return { name: `helm ${helmVersion}`, url, checksumUrl: `${url}.sha256sum` };
}

/** Where a mirror keeps the artifact: `<upstream host>/<path>`, or `images/[<architecture>/]<last name>_<tag>.tar`. */
export function mirrorPath(artifact: Artifact): string {
  if ("url" in artifact) {
    const { host, pathname } = new URL(artifact.url);
    return `${host}${pathname}`;
  }
  const { image, architecture } = artifact;
  const [tagged = "", digest] = image.split("@");
  const [name, tag = digest?.replace(":", "-") ?? "latest"] = tagged.replace(/.*\//, "").split(":");
  return `images/${architecture ? `${architecture}/` : ""}${name}_${tag}.tar`;
}

export function artifactName(artifact: Artifact): string {
  if ("url" in artifact) return artifact.name;
  return `image ${artifact.image}${artifact.architecture ? ` for ${artifact.architecture}` : ""}`;
}
