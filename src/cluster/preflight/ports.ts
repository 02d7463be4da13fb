import type { ObservedHost } from "../../engine/observed-host.ts";
import { unitPath } from "../../host/unit-file.ts";
import { networkPorts } from "../../kubernetes/network/packaged.ts";
import type { ClusterSpec } from "../../spec/cluster.ts";
import { k3sPortsOn } from "./k3s.ts";

export interface Port {
  readonly port: number;
  readonly protocol?: "tcp" | "udp";
  readonly user: string;
  /** The unit that brings it about. */
  readonly unit: string;
  /** No other host dials it. */
  readonly isLocal?: boolean;
}

export function isNew({ facts }: ObservedHost, unit: string): boolean {
  return !facts.ownFiles.has(unitPath(unit));
}

export function portsOn({ kubernetes, k3s }: ClusterSpec, host: ObservedHost): readonly Port[] {
  const { layout } = host;
  const ofEtcd = layout.members.flatMap(({ unit, clientPort, peerPort }) =>
    [clientPort, peerPort].map((port) => ({ port, user: unit, unit })),
  );
  if (k3s) return [...ofEtcd, ...k3sPortsOn(k3s, host)];
  if (!kubernetes || !layout.node) return ofEtcd;

  const { apiPort, localBalancer, network } = kubernetes;
  const ofControlPlane = [
    { port: apiPort, user: "kube-apiserver" },
    { port: 10257, user: "kube-controller-manager", isLocal: true },
    { port: 10259, user: "kube-scheduler", isLocal: true },
  ];
  const ofWorker = localBalancer ? [{ port: localBalancer.port, user: "the API's local balancer", isLocal: true }] : [];
  const ofNode = [
    { port: 10250, user: "kubelet" },
    ...(layout.node.controlPlane ? ofControlPlane : ofWorker),
    ...("version" in network ? networkPorts(network).map((port) => ({ ...port, user: network.plugin })) : []),
  ];
  return [...ofEtcd, ...ofNode.map((port) => ({ ...port, unit: "kubelet" }))];
}
