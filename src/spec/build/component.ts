import { stringify } from "yaml";
import type { Variables } from "../../inventory/types.ts";
import type { ComponentSpec, VolumeSpec } from "../cluster.ts";

/** One feature's share of a component. */
export type Part = Partial<ComponentSpec>;

/** Later parts' flags win. */
export function combine(parts: readonly Part[]): ComponentSpec {
  return {
    args: Object.assign({}, ...parts.map(({ args }) => args)),
    files: parts.flatMap(({ files }) => files ?? []),
    // Features that share a directory give the very same volume.
    volumes: [...new Set(parts.flatMap(({ volumes }) => volumes ?? []))],
  };
}

/** A directory, not its files: a file that is replaced atomically would stay the old one in the pod. */
export function directoryVolume(name: string, directory: string): VolumeSpec {
  return { name, hostPath: directory, mountPath: directory, readOnly: true, pathType: "DirectoryOrCreate" };
}

export function toYaml(content: Variables): string {
  // Kubernetes reads YAML 1.1, where a bare `on` or `no` is a boolean.
  return stringify(content, { version: "1.1", lineWidth: 0, aliasDuplicateObjects: false });
}

/** A configuration file in the volume, and the flag that names it. */
export function configFile(volume: VolumeSpec, flag: string, fileName: string, content: Variables): Part {
  const path = `${volume.hostPath}/${fileName}`;
  return { args: { [flag]: path }, files: [{ path, content: toYaml(content) }], volumes: [volume] };
}

export const apiServerConfig = directoryVolume("apiserver-config", "/etc/kubernetes/apiserver");

export function webhookKubeconfig(cluster: Variables): Variables {
  return {
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name: "webhook", cluster }],
    users: [{ name: "api-server", user: {} }],
    contexts: [{ name: "webhook", context: { cluster: "webhook", user: "api-server" } }],
    "current-context": "webhook",
  };
}
