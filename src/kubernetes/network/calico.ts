import { calicoManifest } from "../../artifacts/catalogue.ts";
import type { Store } from "../../artifacts/store.ts";
import { type Container, containersOf, Manifest, type PodTemplate, setEnvironment } from "./manifest.ts";
import { calicoEtcdFiles, type NetworkInput, type PluginSpec } from "./packaged.ts";

const config = "calico-config";

export async function fitCalico(calico: PluginSpec<"calico">, input: NetworkInput, store: Store): Promise<Manifest> {
  const manifest = await Manifest.fetch(calicoManifest(calico.version, calico.datastore), store);
  const nodePod = manifest.pod("DaemonSet", "calico-node");
  const node = manifest.container(nodePod, "calico-node");
  const mode = calico.crossSubnetOnly ? "CrossSubnet" : "Always";

  setEnvironment(node, {
    // Calico's own choice is the first interface it finds, which on a host with several is often the wrong one.
    IP_AUTODETECTION_METHOD: "kubernetes-internal-ip",
    CALICO_IPV4POOL_CIDR: input.podSubnet,
    CALICO_IPV4POOL_BLOCK_SIZE: String(calico.blockSize),
    CALICO_IPV4POOL_NAT_OUTGOING: String(calico.natOutgoing),
    CALICO_IPV4POOL_IPIP: calico.encapsulation === "ipip" ? mode : "Never",
    CALICO_IPV4POOL_VXLAN: calico.encapsulation === "vxlan" ? mode : "Never",
  });
  manifest.editConfig(config, "veth_mtu", () => String(calico.mtu ?? 0));
  if (calico.encapsulation === "vxlan") runWithoutBgp(manifest, node);
  if (calico.datastore === "etcd") storeInEtcd(manifest, nodePod, input.etcd.endpoints);
  manifest.rollWithConfig(nodePod, config);
  return manifest;
}

/** VXLAN needs no BGP daemon, and a probe that still asked for it would never pass. */
function runWithoutBgp(manifest: Manifest, node: Container): void {
  manifest.editConfig(config, "calico_backend", () => "vxlan");
  for (const probe of [node.livenessProbe, node.readinessProbe]) {
    if (!probe?.exec?.command) manifest.lacks("the command probes of calico-node");
    probe.exec.command = probe.exec.command.filter((word) => !/^--?bird6?-/.test(word));
  }
}

const etcdFiles = [
  { name: "etcd-ca", key: "etcd_ca", placeholder: "__ETCD_CA_CERT_FILE__", path: calicoEtcdFiles.ca },
  { name: "etcd-cert", key: "etcd_cert", placeholder: "__ETCD_CERT_FILE__", path: calicoEtcdFiles.cert },
  { name: "etcd-key", key: "etcd_key", placeholder: "__ETCD_KEY_FILE__", path: calicoEtcdFiles.key },
] as const;

/** Each node uses its own certificate from its disk, where the release would keep one key for all in a Secret. */
function storeInEtcd(manifest: Manifest, nodePod: PodTemplate, endpoints: readonly string[]): void {
  manifest.remove("Secret", "calico-etcd-secrets");
  manifest.editConfig(config, "etcd_endpoints", () => endpoints.toSorted().join(","));
  for (const { key, placeholder, path } of etcdFiles) {
    manifest.editConfig(config, key, () => path);
    manifest.editConfig(config, "cni_network_config", (text) =>
      text.includes(placeholder) ? text.replaceAll(placeholder, path) : manifest.lacks(placeholder),
    );
  }
  mountEtcdFiles(manifest, nodePod, manifest.container(nodePod, "calico-node"));

  const controllersPod = manifest.pod("Deployment", "calico-kube-controllers");
  const controllers = manifest.container(controllersPod, "calico-kube-controllers");
  mountEtcdFiles(manifest, controllersPod, controllers);
  manifest.rollWithConfig(controllersPod, config);
  // Only root can read the node's key.
  controllers.securityContext = { ...controllers.securityContext, runAsNonRoot: false, runAsUser: 0 };
}

/** Mounts the files one by one: that follows links, and keeps the CA's key, which may lie beside them, out of the pod. */
function mountEtcdFiles(manifest: Manifest, pod: PodTemplate, container: Container): void {
  const isKept = ({ name }: { name: string }): boolean => name !== "etcd-certs";
  const volumes = pod.spec.volumes ?? [];
  if (volumes.every(isKept)) manifest.lacks(`the volume etcd-certs of ${container.name}`);
  for (const each of containersOf(pod)) each.volumeMounts &&= each.volumeMounts.filter(isKept);

  const hostPaths = etcdFiles.map(({ name, path }) => ({ name, hostPath: { path, type: "File" } }));
  const mounts = etcdFiles.map(({ name, path }) => ({ name, mountPath: path, readOnly: true }));
  pod.spec.volumes = [...volumes.filter(isKept), ...hostPaths];
  container.volumeMounts = [...(container.volumeMounts ?? []), ...mounts];
}
