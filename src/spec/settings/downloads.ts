import { defaultAddonVersions } from "../../artifacts/versions.ts";
import { imageRepository, imageTag, shortVersion, url, version } from "../formats.ts";
import { type Kind, kind, Mismatch } from "../kinds.ts";
import { rows } from "./setting.ts";

const fitting = "one that fits `kube_version`";

export const versions = rows(
  { scope: "cluster", usedBy: "nodes" },
  {
    kube_version: { kind: version, unset: "a current release", doc: "Kubernetes." },
    etcd_version: {
      kind: version,
      usedBy: "members",
      unset: fitting,
      doc: "etcd. With the one inside k3s, the release of the tools for its backups.",
    },
    containerd_version: { kind: version, usedBy: "all", unset: fitting, doc: "containerd." },
    runc_version: { kind: version, usedBy: "all", unset: fitting, doc: "runc." },
    cni_version: { kind: version, unset: fitting, doc: "The reference CNI plugins." },
    coredns_version: { kind: version, usedBy: "control-plane", unset: fitting, doc: "CoreDNS." },
    pod_infra_version: {
      kind: shortVersion,
      aliases: ["pod_infra_image_tag"],
      unset: fitting,
      doc: "The pause image.",
    },
    calico_version: { kind: version, default: defaultAddonVersions.calico, doc: "Calico." },
    flannel_version: { kind: version, default: defaultAddonVersions.flannel, doc: "Flannel." },
    cilium_version: { kind: version, default: defaultAddonVersions.cilium, doc: "Cilium." },
    nginx_image_tag: { kind: imageTag, default: defaultAddonVersions.nginx, doc: "nginx, as the local balancer." },
    haproxy_image_tag: { kind: imageTag, default: defaultAddonVersions.haproxy, doc: "HAProxy, as the same." },
  },
);

// Older samples name these. They are frozen, and hold no supported release.
const formerRegistries = ["k8s.gcr.io", "gcr.io/google-containers", "gcr.io/google_containers"];

const kubernetesRegistry = kind(imageRepository.label, (value) => {
  const name = imageRepository.parse(value);
  return formerRegistries.includes(name) ? "registry.k8s.io" : name;
});

export const images = rows(
  { scope: "cluster", usedBy: "nodes" },
  {
    kube_image_repo: {
      kind: kubernetesRegistry,
      default: "registry.k8s.io",
      doc: "Stands in for registry.k8s.io. Its former names mean registry.k8s.io.",
    },
    docker_image_repo: { kind: imageRepository, default: "docker.io", doc: "Stands in for docker.io." },
    quay_image_repo: { kind: imageRepository, usedBy: "all", default: "quay.io", doc: "Stands in for quay.io." },
    github_image_repo: { kind: imageRepository, default: "ghcr.io", doc: "Stands in for ghcr.io." },
    kubeadm_image_repo: {
      kind: kubernetesRegistry,
      unset: "`kube_image_repo`",
      doc: "Holds the control plane's and kube-proxy's images.",
    },
    pod_infra_image_repo: { kind: imageRepository, unset: "`pause` in `kube_image_repo`", doc: "The pause image." },
    coredns_image_repo: {
      kind: imageRepository,
      unset: "`coredns/coredns` in `kube_image_repo`",
      doc: "CoreDNS's image.",
    },
    coredns_image_tag: { kind: imageTag, unset: "`v` and `coredns_version`", doc: "Its tag." },
    nginx_image_repo: {
      kind: imageRepository,
      unset: "`library/nginx` in `docker_image_repo`",
      doc: "nginx's image.",
    },
    haproxy_image_repo: {
      kind: imageRepository,
      unset: "`library/haproxy` in `docker_image_repo`",
      doc: "HAProxy's image.",
    },
  },
);

const root = kind(url.label, (value) => `${url.parse(value).replace(/\/+$/, "")}/`);

/** A file's URL, reduced to what comes before its release's folder, which holds for every version and architecture. */
function releaseRoot(layout: string): Kind<string> {
  const label = `a URL that ends in ${layout}`;
  const tail = layout.replaceAll(".", "\\.").replaceAll("VERSION", "\\d[^/]*").replace("ARCH", "\\w+");
  const pattern = new RegExp(`^(.+/)${tail}$`);
  return kind(label, (value) => {
    const found = pattern.exec(url.parse(value))?.[1];
    if (found === undefined) throw new Mismatch(value, label, { unsupported: true });
    return found;
  });
}

const kubernetesReleases = "https://dl.k8s.io/release/";
const releasesOf = (project: string): string => `https://github.com/${project}/releases/download/`;

/** Here `sets` is the upstream prefix that the setting replaces. */
export const downloads = rows(
  { scope: "cluster", usedBy: "all" },
  {
    github_url: { kind: root, sets: "https://github.com/", doc: "Stands in for GitHub." },
    dl_k8s_io_url: { kind: root, sets: "https://dl.k8s.io/", doc: "Stands in for Kubernetes's downloads." },
    kubeadm_download_url: {
      kind: releaseRoot("vVERSION/bin/linux/ARCH/kubeadm"),
      sets: kubernetesReleases,
      doc: "The three Kubernetes programs must share one tree.",
    },
    kubelet_download_url: {
      kind: releaseRoot("vVERSION/bin/linux/ARCH/kubelet"),
      sets: kubernetesReleases,
      doc: "The kubelet.",
    },
    kubectl_download_url: {
      kind: releaseRoot("vVERSION/bin/linux/ARCH/kubectl"),
      sets: kubernetesReleases,
      doc: "kubectl.",
    },
    etcd_download_url: {
      kind: releaseRoot("vVERSION/etcd-vVERSION-linux-ARCH.tar.gz"),
      sets: releasesOf("etcd-io/etcd"),
      doc: "etcd.",
    },
    containerd_download_url: {
      kind: releaseRoot("vVERSION/containerd-VERSION-linux-ARCH.tar.gz"),
      sets: releasesOf("containerd/containerd"),
      doc: "containerd.",
    },
    runc_download_url: {
      kind: releaseRoot("vVERSION/runc.ARCH"),
      sets: releasesOf("opencontainers/runc"),
      doc: "runc.",
    },
    cni_download_url: {
      kind: releaseRoot("vVERSION/cni-plugins-linux-ARCH-vVERSION.tgz"),
      sets: releasesOf("containernetworking/plugins"),
      doc: "The reference CNI plugins.",
    },
  },
);
