import type { ObservedHost } from "../engine/observed-host.ts";
import type { KubernetesSpec, NodeSpec } from "../spec/cluster.ts";
import type { AdoptedNode } from "../spec/inheritance/node.ts";
import { paths } from "./layout.ts";

/** A host of the Kubernetes cluster. */
export interface Node extends NodeSpec {
  readonly observed: ObservedHost;
}

export interface Address {
  readonly host: string;
  readonly port: number;
}

export function nodesOf(kubernetes: KubernetesSpec, hosts: readonly ObservedHost[]): readonly Node[] {
  const byName = new Map(hosts.map((host) => [host.name, host]));
  return kubernetes.nodes.flatMap((node) => {
    const observed = byName.get(node.host);
    return observed ? [{ ...node, observed }] : [];
  });
}

/** Where the program is, or is to go. */
export function folderOf({ inherited, observed }: Node, program: keyof AdoptedNode["folders"]): string {
  return inherited?.adopted?.folders[program] ?? observed.layout.binDir;
}

export function kubeadmConfigPath({ inherited }: NodeSpec): string {
  return inherited?.adopted ? paths.adoptedKubeadmConfig : paths.kubeadmConfig;
}

export function urlOf({ host, port }: Address): string {
  return `https://${host}:${port}`;
}

/** Where other hosts dial this node's API server. */
export function apiAddressOf({ apiPort }: KubernetesSpec, { observed }: Node): Address {
  return { host: observed.spec.accessAddress, port: apiPort };
}

/** An address of the API that works on every node, and outlives any one control-plane host. */
export function balancedAddress({ localBalancer, outsideBalancer }: KubernetesSpec, fallback: Address): Address {
  if (localBalancer) return { host: "127.0.0.1", port: localBalancer.port };
  return outsideBalancer ? { host: outsideBalancer.name, port: outsideBalancer.port } : fallback;
}

/** A control-plane host's own services use its own API server, so they need no other host. */
export function ownApiAddress({ apiPort }: KubernetesSpec, { observed }: Node): Address {
  return { host: observed.spec.address, port: apiPort };
}
