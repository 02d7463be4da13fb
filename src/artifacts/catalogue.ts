import type { Versions } from "./versions.ts";

export type Architecture = "amd64" | "arm64";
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
}

export type Artifact = Download | { readonly image: string };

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

export function programDownload(program: Program, versions: Versions, architecture: Architecture): Download {
  const version = programVersion(program, versions);
  const { folder, file, checksums } = releaseFiles(program, version, architecture);
  return { name: `${program} ${version}`, url: `${folder}/${file}`, checksumUrl: `${folder}/${checksums}` };
}

interface ReleaseFiles {
  readonly folder: string;
  readonly file: string;
  readonly checksums: string;
}

function releaseFiles(program: Program, version: string, architecture: Architecture): ReleaseFiles {
  switch (program) {
    case "etcd": {
      const file = `etcd-v${version}-linux-${architecture}.tar.gz`;
      return { folder: githubRelease("etcd-io/etcd", version), file, checksums: "SHA256SUMS" };
    }
    case "containerd": {
      const file = `containerd-${version}-linux-${architecture}.tar.gz`;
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

/** The folder that holds the assets of a release on GitHub. */
export function githubRelease(repository: string, version: string): string {
  return `https://github.com/${repository}/releases/download/v${version}`;
}

/** Where a mirror keeps the artifact: `<upstream host>/<path>`, or `images/<last name>_<tag>.tar`. */
export function mirrorPath(artifact: Artifact): string {
  if ("url" in artifact) {
    const { host, pathname } = new URL(artifact.url);
    return `${host}${pathname}`;
  }
  const lastName = artifact.image.replace(/@.*/, "").replace(/.*\//, "");
  const [name, tag = "latest"] = lastName.split(":");
  return `images/${name}_${tag}.tar`;
}

export function artifactName(artifact: Artifact): string {
  return "url" in artifact ? artifact.name : `image ${artifact.image}`;
}
