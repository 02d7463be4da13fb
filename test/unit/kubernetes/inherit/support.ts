// A small kubeadm cluster as text, and adoption's pure parts run over it.
import { stringify } from "yaml";
import { inheritancesOf } from "../../../../src/cluster/adoption/inheritances.ts";
import { sortSettings } from "../../../../src/cluster/adoption/settings.ts";
import { Reader } from "../../../../src/engine/recognition.ts";
import { legacyOf } from "../../../../src/kubernetes/inherit/legacy.ts";
import { obstaclesOn } from "../../../../src/kubernetes/inherit/obstacles.ts";
import { inheritCluster } from "../../../../src/kubernetes/inherit/read-cluster.ts";
import { readControlPlane } from "../../../../src/kubernetes/inherit/read-control-plane.ts";
import { readKubelet } from "../../../../src/kubernetes/inherit/read-kubelet.ts";
import { componentNames } from "../../../../src/kubernetes/layout.ts";
import { sourceOf } from "../../../support/model/inventory.ts";

export const pki = "/etc/kubernetes/pki";
export const addresses = { cp: "10.0.0.1", w: "10.0.0.2", cp2: "10.0.0.3", w2: "10.0.0.4" };

export function manifest(name: string, flags: readonly string[], mounts: Record<string, string> = {}, more = {}) {
  const all = Object.entries({ [pki]: pki, ...mounts });
  const volumeMounts = all.map(([mountPath], index) => ({ name: `v${index}`, mountPath }));
  const volumes = all.map(([, path], index) => ({ name: `v${index}`, hostPath: { path } }));
  const container = {
    name,
    image: `registry.k8s.io/${name}:v1.30.4`,
    command: [name, ...flags],
    volumeMounts,
    ...more,
  };
  return { metadata: { name, labels: { component: name } }, spec: { containers: [container], volumes } };
}

export const serverFlags = [
  "--etcd-servers=https://10.0.0.1:2379",
  `--etcd-certfile=${pki}/etcd/client.crt`,
  "--service-cluster-ip-range=10.96.0.0/12",
  "--authorization-mode=Node,RBAC",
  `--client-ca-file=${pki}/ca.crt`,
];
const rendered = new Map(
  componentNames.map((name) => [name, manifest(name, name === "kube-apiserver" ? serverFlags : [])]),
);

export const kubeletConfig = {
  kind: "KubeletConfiguration",
  staticPodPath: "/etc/kubernetes/manifests",
  cgroupDriver: "cgroupfs",
  clusterDNS: ["169.254.25.10"],
};
export const kubeadmFlags = ["--pod-infra-container-image=pause:3.9", "--cloud-provider=external"];
export const dialling = (server: string) => stringify({ clusters: [{ cluster: { server } }] });

export interface Changes {
  /** By host. */
  readonly files?: Record<string, Record<string, string>>;
  readonly kubeletFlags?: readonly string[];
  readonly server?: object;
  readonly manager?: object;
  readonly plugin?: string;
  readonly objects?: object;
  readonly configuration?: object;
}

function findNode(host: "cp" | "w", changes: Changes) {
  const isServer = host === "cp";
  const edited = { "kube-apiserver": changes.server, "kube-controller-manager": changes.manager };
  const pods = isServer ? [...rendered].map(([name, pod]) => [name, edited[name] ?? pod]) : [];
  const files = new Map<string, string>(
    Object.entries({
      "/var/lib/kubelet/config.yaml": stringify(kubeletConfig),
      "/var/lib/kubelet/kubeadm-flags.env": `KUBELET_KUBEADM_ARGS="${kubeadmFlags.join(" ")}"\n`,
      "/var/lib/kubelet/pki/kubelet-client-current.pem": "pair",
      "/etc/kubernetes/kubelet.conf": dialling("https://10.0.0.1:6443"),
      ...Object.fromEntries(pods.map(([name, pod]) => [`/etc/kubernetes/manifests/${name}.yaml`, stringify(pod)])),
      ...changes.files?.[host],
    }),
  );
  const facts = { hostname: host, defaultRoute: { address: addresses[host] } };
  const stats = new Map([...files].map(([path, text]) => [path, { size: text.length }]));
  const reader = new Reader({ name: host, facts, files, stats });
  const line =
    "--kubeconfig /etc/kubernetes/kubelet.conf --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --config /var/lib/kubelet/config.yaml";
  const args = [...line.split(" "), ...kubeadmFlags, ...(changes.kubeletFlags ?? [])];
  const process = { args, unit: "kubelet", setting: "host", environmentFiles: ["/var/lib/kubelet/kubeadm-flags.env"] };
  const program = (name: string) => [
    name,
    { path: `/usr/bin/${name}`, version: "1.30.4", stamp: `1 1 /usr/bin/${name}` },
  ];
  const own = isServer ? readControlPlane(reader, pki) : undefined;
  const address = addresses[host];
  return {
    ...readKubelet(reader, process, pki, isServer),
    // It has no certificates.
    own: own && { ...own, faults: own.faults.filter((fault) => !fault.startsWith("it has no certificate")) },
    ...{ host, facts, files, controlPlane: isServer, worker: !isServer },
    layout: {
      name: host,
      controlPlane: isServer,
      address,
      accessAddress: address,
      apiPort: 6443,
      serviceSubnet: "10.96.0.0/12",
      encryption: "none",
      networkPlugin: changes.plugin,
    },
    programs: Object.fromEntries(["kubelet", "kubeadm", "ctr"].map(program)),
  };
}

export function find(changes: Changes = {}) {
  const found = [findNode("cp", changes), findNode("w", changes)];
  const object = { metadata: {}, status: { nodeInfo: { containerRuntimeVersion: "containerd://1.6.20" } } };
  const cluster = {
    nodes: new Map(found.map(({ host }) => [host, object])),
    configuration: {
      clusterName: "shop",
      etcd: { external: {} },
      apiServer: { timeoutForControlPlane: "4m0s" },
      scheduler: { extraArgs: { "kube-api-qps": "61" } },
      ...changes.configuration,
    },
    published: "https://10.0.0.1:6443",
    proxy: { server: "https://10.0.0.1:6443", mode: "iptables" },
    dnsImage: "registry.k8s.io/coredns/coredns:v1.11.1",
    certDir: pki,
    found,
    servers: [found[0]],
    members: [{ cluster: "main", host: "cp", hostname: "cp", address: addresses.cp, clientPort: 2379 }],
    ...changes.objects,
  };
  const inherited = inheritCluster(cluster);
  return { cluster, inherited, obstacles: found.flatMap((node) => obstaclesOn(cluster, inherited, node)) };
}

/** The spec of a run after adoption, and each node with the files that it was adopted with. */
export async function afterAdoption(variables: object = {}, changes: Changes = {}, more: object = {}) {
  const { cluster, inherited } = find(changes);
  const legacies = new Map(cluster.found.map((node) => [node.host, legacyOf(cluster, inherited, node, rendered)]));
  const { common, deviations } = sortSettings(legacies);
  const records = new Map(
    cluster.found.map(({ host, layout }) => [
      host,
      { layout: { node: layout }, inherited: { settings: deviations.get(host), node: legacies.get(host).node } },
    ]),
  );
  const groups = { etcd: ["cp"], kube_control_plane: ["cp"], kube_node: ["w"], ...more };
  // A source remembers its answers, and cannot tell two inheritances apart, so the changes are part of its key.
  const source = await sourceOf({ groups, variables, changes });
  const spec = source.resolve({
    facts: new Map(Object.entries(addresses).map(([host, address]) => [host, { ansible_default_ipv4: { address } }])),
    remembered: { defaults: common, owned: [] },
    inherited: inheritancesOf(records, source.hosts),
  });
  const nodes = spec.kubernetes.nodes.map((node) => {
    const files = cluster.found.find(({ host }) => host === node.host)?.files ?? new Map();
    const own = spec.hosts.find(({ name }) => name === node.host);
    return { ...node, observed: { files, spec: own, facts: {}, layout: { etcdCertDir: "/etcd", binDir: "/bin" } } };
  });
  const review = {
    kubernetes: spec.kubernetes,
    version: spec.versions.kubernetes,
    apiAddresses: nodes.flatMap(({ controlPlane, host }) => (controlPlane ? [addresses[host]] : [])),
    endpoint: inherited.endpoint,
    etcdUrls: { main: ["https://10.0.0.1:2379"] },
    authorities: { ca: {} },
  };
  return { spec, review, nodes, ...Object.fromEntries(nodes.map((node) => [node.host, node])) };
}
