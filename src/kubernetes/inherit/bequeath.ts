import type { HostRecord } from "../../host/record.ts";
import { tally } from "../../pki/election.ts";
import { flagName } from "../../spec/build/inherited.ts";
import type { InheritedControlPlane, NodeInheritance } from "../../spec/inheritance/node.ts";
import type { Member } from "../../spec/topology.ts";
import { yielding } from "./amendments.ts";
import { etcdFlags } from "./configuration.ts";

/** The host's own, or else what it copies from its peers. */
export function bequeathNode(host: Member, records: ReadonlyMap<string, HostRecord>): NodeInheritance | undefined {
  const record = records.get(host.name);
  const isServer = host.roles.includes("control-plane");
  const kept = record?.inherited?.node;
  if (!isServer && !host.roles.includes("worker")) return kept;
  // A host that was retired as a node, and is made one again, is a new one.
  if (kept && record?.layout.node) return kept;

  const peers = [...records].flatMap(([name, { inherited, layout }]) =>
    inherited?.node && layout.node ? [{ host: name, node: inherited.node, isServer: layout.node.controlPlane }] : [],
  );
  const preferring = (server: boolean): readonly Peer[] =>
    peers.some((peer) => peer.isServer === server) ? peers.filter((peer) => peer.isServer === server) : peers;
  const [cluster, kubelet] = [peers[0]?.node.cluster, commonest(preferring(isServer), portableKubelet)];
  return cluster && kubelet && { cluster, kubelet, controlPlane: commonControlPlane(preferring(true)) };
}

/** For blank hosts that a backup is restored onto. They get an etcd of kubekeel's own, whatever the cluster had. */
export function bequeathFromBackup(host: Member, saved: HostRecord): NodeInheritance | undefined {
  const node = bequeathNode(host, new Map([["", saved]]));
  if (!node?.controlPlane) return node;
  const { cluster, controlPlane } = node;
  const server = yielding(controlPlane.amendments["kube-apiserver"], etcdFlags);
  return {
    ...node,
    cluster: { ...cluster, configuration: { ...cluster.configuration, etcd: { external: {} } } },
    controlPlane: { ...controlPlane, amendments: { ...controlPlane.amendments, "kube-apiserver": server } },
  };
}

interface Peer {
  readonly host: string;
  readonly node: NodeInheritance;
}

/** What a host that joins the control plane runs with. */
export function commonControlPlane(servers: readonly Peer[]): InheritedControlPlane | undefined {
  return commonest(servers, portableControlPlane);
}

function commonest<T>(peers: readonly Peer[], pick: (node: NodeInheritance) => T | undefined): T | undefined {
  const [first] = tally(peers.map(({ host, node }) => ({ host, value: JSON.stringify(pick(node)) ?? "" })));
  return first?.value ? JSON.parse(first.value) : undefined;
}

function portableControlPlane({ controlPlane }: NodeInheritance): InheritedControlPlane | undefined {
  if (!controlPlane) return undefined;
  const { amendments, subjects } = controlPlane;
  // A new host uses its own member of a stacked etcd, and has a `super-admin.conf` whether or not its peers do.
  const { "super-admin": _, ...shared } = subjects;
  const server = yielding(amendments["kube-apiserver"], ["etcd-servers"]);
  return { amendments: { ...amendments, "kube-apiserver": server }, subjects: shared };
}

/** What says who a node is, or fits only the other tool's unit, runtime and files. */
const ownFields = [
  ...["address", "providerID", "registerWithTaints", "resolvConf", "cgroupDriver", "containerRuntimeEndpoint"],
  ...["kubeletCgroups", "kubeReservedCgroup", "systemReservedCgroup", "enforceNodeAllocatable"],
];
const ownFlags = [
  ...["address", "node-ip", "hostname-override", "provider-id", "node-labels", "register-with-taints", "cgroup-driver"],
  ...["container-runtime-endpoint", "pod-infra-container-image", "enforce-node-allocatable"],
];

function portableKubelet({ kubelet: { config, flags } }: NodeInheritance): NodeInheritance["kubelet"] {
  const isPortable = (word: string): boolean => !ownFlags.includes(flagName(word)) && !/^[^=]*=\//.test(word);
  return {
    config: Object.fromEntries(Object.entries(config).filter(([name]) => !ownFields.includes(name))),
    flags: flags.filter(isPortable),
  };
}
