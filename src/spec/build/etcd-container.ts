import type { EtcdContainerSpec } from "../cluster.ts";
import type { Context } from "./context.ts";
import { buildContainerd } from "./nodes.ts";

export function buildEtcdContainer(context: Context, host: string, isNode: boolean): EtcdContainerSpec | undefined {
  const { read } = context;
  const runtime = read.get("etcd_deployment_type", host) ?? "host";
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

function readImage({ read, versions }: Context, host: string): string {
  const repository = (): string => read.get("etcd_image_repo", host) ?? `${read.get("quay_image_repo")}/coreos/etcd`;
  const image =
    read.get("etcd_image", host) ?? `${repository()}:${read.get("etcd_image_tag", host) ?? `v${versions.etcd}`}`;

  // The upgrade's path, the member's settings and etcdctl all follow etcd_version.
  const tagged = /:v?(3\.\d+\.\d+)[^/]*$/.exec(image)?.[1];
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

/** Only docker takes a name with no registry to mean Docker Hub. */
function withRegistry(image: string): string {
  if (!image.includes("/")) return `docker.io/library/${image}`;
  return /^([^/]*[.:][^/]*|localhost)\//.test(image) ? image : `docker.io/${image}`;
}
