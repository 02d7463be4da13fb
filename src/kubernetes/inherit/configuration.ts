// kubeadm's `ClusterConfiguration` is kept in one form, whichever version of its API it came in or must go out in.

import { kubernetesTraits } from "../../artifacts/versions.ts";
import type { Value, Variables } from "../../inventory/types.ts";
import type { VolumeSpec } from "../../spec/cluster.ts";
import { isList, isMap } from "../../spec/kinds.ts";

export const etcdFlags = ["etcd-servers", "etcd-cafile", "etcd-certfile", "etcd-keyfile"];

type Argument = { readonly name: string; readonly value: string };

/** One component's share of it. */
export interface InheritedSettings {
  readonly extraArgs?: readonly Argument[];
  readonly extraVolumes?: readonly VolumeSpec[];
  readonly certSANs?: readonly string[];
}

function withArguments(value: unknown, change: (found: readonly Argument[]) => unknown): unknown {
  if (!isMap(value as Value)) return value;
  const entries = Object.entries(value as Variables).map(([name, inner]) => {
    if (name !== "extraArgs") return [name, withArguments(inner, change)];
    const pairs = Object.entries(isMap(inner) ? inner : {}).map(([flag, text]) => ({
      name: flag,
      value: String(text),
    }));
    return [name, change(isList(inner) ? (inner as readonly Argument[]) : pairs)];
  });
  return Object.fromEntries(entries);
}

/** With its flags as that release's kubeadm takes them. */
export function inRelease(value: unknown, version: string): unknown {
  if (kubernetesTraits(version).kubeadmApi !== "v1beta3") return value;
  return withArguments(value, (found) => Object.fromEntries(found.map(({ name, value: text }) => [name, text])));
}

/** `derived` are the API server's flags that kubekeel sets from now on. */
export function inheritConfiguration(stored: Variables, derived: readonly string[]): Variables {
  const { apiVersion, kind, kubernetesVersion, imageRepository, controlPlaneEndpoint, ...rest } = stored;
  // The timeout only ever bore on `kubeadm init`, and later releases refuse it here.
  const { timeoutForControlPlane: _, ...apiServer } = isMap(stored.apiServer) ? stored.apiServer : {};
  return {
    ...(withArguments(rest, (found) => found) as Variables),
    apiServer: withArguments(apiServer, (found) => found.filter(({ name }) => !derived.includes(name))) as Variables,
  };
}
