import { withRegistry } from "../../artifacts/oci/reference.ts";
import { etcdVersionOfImage } from "../../artifacts/versions.ts";
import type { EtcdContainerSpec, EtcdRuntime } from "../cluster.ts";
import type { EtcdInheritance } from "../inheritance/etcd.ts";
import type { Context } from "./context.ts";
import { buildContainerd } from "./nodes.ts";

export function buildEtcdContainer(context: Context, host: string, isNode: boolean): EtcdContainerSpec | undefined {
  const { read } = context;
  const runtime = readRuntime(context, host, isNode);
  if (runtime === "host") return undefined;
  if (runtime === "docker" && isNode) {
    read.refuse(["etcd_deployment_type"], {
      code: "setting-unsupported",
      host,
      cause: "etcd cannot run in docker on a Kubernetes node: docker brings a containerd, and so does kubekeel",
      fix: "set etcd_deployment_type to containerd or host",
    });
  }
  const containerd = runtime === "containerd" && !isNode ? buildContainerd(read, host) : undefined;
  return { runtime, image: withRegistry(readImage(context, host)), containerd };
}

function readRuntime({ read }: Context, host: string, isNode: boolean): EtcdRuntime | "host" {
  const runtime = read.get("etcd_deployment_type", host) ?? "host";
  const { pod, origin } = read.source.inherited?.get(host)?.etcd?.members.main ?? {};
  const isPod = pod !== undefined;
  const refuse = (cause: string, fix: string): void =>
    read.refuse(["etcd_deployment_type"], { code: "setting-unsupported", host, cause, fix });
  if (isPod && !isNode && !origin)
    refuse("this cluster's members are static pods, and the host is no node", "put it in kube_control_plane too");
  if (read.lacksFacts(host) || isPod === (runtime === "kubeadm")) return runtime;
  // A blank host with no kubelet to copy gets kubekeel's own layout.
  if (!isPod && !read.reading("etcd_deployment_type", host)) return "host";
  const why = isPod
    ? "this cluster's members stay kubeadm's static pods"
    : "only an adopted cluster has its members as static pods";
  refuse(`etcd_deployment_type is ${runtime}, and ${why}`, `set it to ${isPod ? "kubeadm" : "host or containerd"}`);
  return runtime;
}

function readImage({ read, versions }: Context, host: string): string {
  const repository = (): string => read.get("etcd_image_repo", host) ?? `${read.get("quay_image_repo")}/coreos/etcd`;
  const image =
    read.get("etcd_image", host) ??
    `${repository()}:${read.get("etcd_image_tag", host) ?? usualTag(versions.etcd, read.source.inherited?.get(host)?.etcd?.image)}`;

  // The upgrade's path, the member's settings and etcdctl all follow etcd_version.
  const tagged = etcdVersionOfImage(image);
  const knowsVersion = !read.source.awaitsFacts || read.reading("etcd_version") !== undefined;
  if (tagged && knowsVersion && tagged !== versions.etcd.replace(/-.*/, "")) {
    read.refuse(["etcd_image", "etcd_image_tag", "etcd_version"], {
      host,
      cause: `the image ${image} is of etcd ${tagged}, but etcd_version is ${versions.etcd}`,
      fix: "have both name the same release",
    });
  }
  return image;
}

/** Kubernetes's own images of etcd end in the number of their build, which starts at 0. */
function usualTag(version: string, found: EtcdInheritance["image"]): string {
  if (found?.version === version) return found.tag;
  return found ? found.tag.replace(/-\d+$/, "-0").replace(found.version, version) : `v${version}`;
}
