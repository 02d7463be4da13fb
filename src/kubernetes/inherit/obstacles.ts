// What kubekeel could not keep as it is, and so refuses to adopt. Pure.

import { minorOf } from "../../artifacts/upgrade-paths.ts";
import { cannotAdopt } from "../../engine/legacy.ts";
import type { Problem } from "../../errors.ts";
import type { InheritedCluster } from "../../spec/inheritance/node.ts";
import { isControlPlane } from "../objects.ts";
import { type FoundCluster, type FoundNode, type FoundServer, hasStackedEtcd, namesOfHost } from "./read-cluster.ts";
import { containerdVersionOf } from "./runtime.ts";
import { addressOf, isLoopback } from "./servers.ts";

type Faults = readonly (string | false | undefined)[];

export function obstaclesOn(cluster: FoundCluster, inherited: InheritedCluster, node: FoundNode): readonly Problem[] {
  const { own } = node;
  const faults = [
    ...node.faults,
    ...faultsOfNode(cluster, inherited, node),
    ...(own ? [...own.faults, ...faultsOfServer(cluster, inherited, { ...node, own })] : []),
    ...(node.host === cluster.servers[0].host ? faultsOfCluster(cluster, inherited) : []),
  ];
  return faults.flatMap((cause) => (cause ? [cannotAdopt(node.host, cause)] : []));
}

function faultsOfNode({ nodes, found }: FoundCluster, { balancer }: InheritedCluster, node: FoundNode): Faults {
  const { layout, programs, own, controlPlane, server } = node;
  const object = nodes.get(layout.name);
  const runtime = object?.status?.nodeInfo?.containerRuntimeVersion;
  const model = found.find((one) => one.balancer)?.balancer;
  const isOtherBalancer = node.balancer && (node.balancer.type !== model?.type || node.balancer.image !== model.image);
  return [
    own && !controlPlane && "it runs an API server, and the inventory does not have it in the control plane",
    !object && `the cluster has no Node ${layout.name}`,
    object && !containerdVersionOf(object) && `its runtime is ${runtime}, and kubekeel needs containerd`,
    !programs.ctr && "it has no containerd.service with `ctr` beside it",
    !programs.kubelet && "the program of its kubelet is not called kubelet, or was replaced since that started",
    isOtherBalancer && `its balancer is ${node.balancer?.image}, and another node's is ${model?.image}`,
    !own &&
      balancer.kind === "local" &&
      !node.balancer &&
      `its kubelet dials ${server}, while others use a local balancer`,
  ];
}

function faultsOfServer(cluster: FoundCluster, { balancer }: InheritedCluster, node: FoundServer): Faults {
  const { own, programs, layout } = node;
  const [first] = cluster.servers;
  const flags = own.flags["kube-apiserver"];
  const subnets = [flags["service-cluster-ip-range"], own.flags["kube-controller-manager"]["cluster-cidr"]];
  const dual = subnets.find((subnet) => subnet?.includes(":"));
  const { version: kubeadm = "" } = programs.kubeadm ?? {};
  return [
    dual && `it has the subnets ${dual}, and kubekeel knows only IPv4`,
    own.version &&
      (!kubeadm || minorOf(kubeadm) !== minorOf(own.version)) &&
      `its control plane is ${own.version}, and it has ${kubeadm ? `kubeadm ${kubeadm}` : "no kubeadm"}`,
    layout.address !== layout.accessAddress &&
      `its API server listens on ${layout.address}, and advertises ${layout.accessAddress}`,
    balancer.kind === "local" &&
      flags["bind-address"] === layout.address &&
      `its API server listens only on ${layout.address}, and kubekeel needs it to stand in for the local balancer on 127.0.0.1`,
    own.repository !== first.own.repository &&
      `its images are from ${own.repository}, and those on ${first.host} from ${first.own.repository}`,
    own.encryptionFile !== first.own.encryptionFile &&
      `its keys for data at rest are in ${own.encryptionFile ?? "no file"}, and on ${first.host} in ${first.own.encryptionFile ?? "none"}`,
    !flags["etcd-certfile"] && "its API server has no certificate for etcd",
    ...faultsOfEtcd(cluster, node),
  ];
}

/** An API server is later pointed at the inventory's members, so those must be the ones that hold its data. */
function faultsOfEtcd(cluster: FoundCluster, { host, own }: FoundServer): Faults {
  const urls = own.flags["kube-apiserver"]["etcd-servers"]?.split(",") ?? [];
  const members = cluster.members.filter((member) => member.cluster === "main");
  const memberAt = (url: string): string | undefined => {
    const at = addressOf(url);
    const isAt = (member: (typeof members)[number]): boolean => {
      if (at?.port !== member.clientPort) return false;
      if (isLoopback(at)) return member.host === host;
      return [member.address, member.accessAddress, member.host, member.hostname].some(
        (name) => name === at.host || at.host.startsWith(`${name}.`),
      );
    };
    return members.find(isAt)?.host;
  };
  const strange = urls.find((url) => !memberAt(url));
  if (strange) return [`its API server keeps its data at ${strange}, which is no member on a host of the group etcd`];
  const usesOwn = urls.some((url) => memberAt(url) === host);
  return [
    hasStackedEtcd(cluster) &&
      !usesOwn &&
      "kubeadm's configuration has etcd on each control-plane host, and its API server uses none there",
  ];
}

function faultsOfCluster(cluster: FoundCluster, { endpoint, balancer }: InheritedCluster): Faults {
  const { nodes, servers, found, configuration, proxy, dnsImage, published } = cluster;
  const listed = new Set(servers.flatMap(namesOfHost));
  const gates = Object.keys(configuration.featureGates ?? {});
  const dialled = [...found.flatMap(({ own, server }) => (own ? [] : [server])), proxy?.server].map(addressOf);
  const isAlsoLocal = balancer.kind === "outside" && dialled.some((address) => address && isLoopback(address));
  return [
    ...[...nodes].map(
      ([name, node]) =>
        isControlPlane(node) && !listed.has(name) && `the control plane also has ${name}, which the inventory's lacks`,
    ),
    gates.length > 0 &&
      `kubeadm's configuration has the feature gates ${gates.join(", ")}, which a later kubeadm may refuse`,
    isLoopback(endpoint) && `kubeadm's endpoint is ${endpoint.host}:${endpoint.port}, which a new node could not reach`,
    isAlsoLocal && `some nodes use a local balancer, while kubeadm's endpoint is ${endpoint.host}:${endpoint.port}`,
    balancer.kind === "local" &&
      balancer.port !== servers[0].layout.apiPort &&
      `the local balancer is on port ${balancer.port}, and kubekeel would need one on the control-plane hosts too`,
    !published && "the ConfigMap kube-public/cluster-info names no server",
    !dnsImage && "the cluster has no Deployment kube-system/coredns",
    proxy && !(proxy.server && proxy.mode) && "kube-proxy is not set up by kubeadm's ConfigMap",
  ];
}
