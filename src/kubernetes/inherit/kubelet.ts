// An adopted kubelet keeps its unit and its files. Each is first written when what it should say is no longer what it says.

import { isDeepStrictEqual } from "node:util";
import type { WantedFile } from "../../engine/wanted-files.ts";
import { commandLine, managedNotice } from "../../host/unit-file.ts";
import type { Variables } from "../../inventory/types.ts";
import { flagName } from "../../spec/build/inherited.ts";
import type { AdoptedNode, NodeInheritance } from "../../spec/inheritance/node.ts";
import { fromYaml, toYaml } from "../documents.ts";
import { criSocket, paths } from "../layout.ts";
import type { Node } from "../node.ts";

const restarts = ["kubelet"];

export function adoptedKubeletFiles(
  node: Node,
  inherited: NodeInheritance,
  adopted: AdoptedNode,
  version: string,
): readonly WantedFile[] {
  const { files } = node.observed;
  const found = parseKubeletConfig(files.get(adopted.kubeletConfigFile));
  const content = managedNotice + toYaml(node.kubeletConfig);
  const config = { path: adopted.kubeletConfigFile, kind: "config", content, restarts } as const;
  const instance = {
    path: paths.kubeletInstanceConfig,
    kind: "public",
    content: `containerRuntimeEndpoint: "${criSocket}"\n`,
  } as const;
  // A later `kubeadm upgrade` expects what its own release would have left.
  const lacksInstance = version !== inherited.cluster.version && !files.has(instance.path);
  return [
    ...(isDeepStrictEqual(found, node.kubeletConfig) ? [] : [config]),
    ...kubeadmFlagsFile(node, adopted),
    ...dropIn(node, inherited, adopted),
    ...(lacksInstance ? [instance] : []),
  ];
}

/** As the kubelet reads it: `no` is false, and a repeated field, as Kubespray writes for an extra one, has its last value. */
export function parseKubeletConfig(text: string | undefined): Variables | undefined {
  return fromYaml<Variables>(text, { version: "1.1", uniqueKeys: false })[0];
}

export function flagsInKubeadmFile(text: string | undefined): readonly string[] {
  return (
    /^KUBELET_KUBEADM_ARGS="(.*)"$/m
      .exec(text ?? "")?.[1]
      ?.split(" ")
      .filter(Boolean) ?? []
  );
}

/** kubeadm rewrites this one, so only what the kubelet is to lose is taken out of it. */
function kubeadmFlagsFile({ observed, kubeletFlags }: Node, { kubeadmFlags = [] }: AdoptedNode): readonly WantedFile[] {
  const text = observed.files.get(paths.kubeletFlags);
  const lost = kubeadmFlags.filter((word) => !kubeletFlags.includes(word)).map(flagName);
  const found = flagsInKubeadmFile(text);
  const kept = found.filter((word) => !lost.includes(flagName(word)));
  if (kept.length === found.length) return [];
  return [
    { path: paths.kubeletFlags, kind: "public", content: `KUBELET_KUBEADM_ARGS="${kept.join(" ")}"\n`, restarts },
  ];
}

/** It replaces only the command, so the unit's environment, limits and order stay. */
function dropIn(
  { observed, kubeletFlags }: Node,
  { kubelet }: NodeInheritance,
  adopted: AdoptedNode,
): readonly WantedFile[] {
  const ownOf = (flags: readonly string[]): readonly string[] =>
    flags.filter((word) => !adopted.kubeadmFlags?.includes(word));
  const own = ownOf(kubeletFlags);
  if (isDeepStrictEqual(own, ownOf(kubelet.flags)) && !observed.files.has(paths.kubeletDropIn)) return [];
  const program = commandLine(`${adopted.folders.kubelet}/kubelet`);
  const command = [program, ...(adopted.kubeadmFlags ? ["$KUBELET_KUBEADM_ARGS"] : []), commandLine(...own)].join(" ");
  const content = `${managedNotice}[Service]\nExecStart=\nExecStart=${command}\n`;
  return [{ path: paths.kubeletDropIn, kind: "public", content, restarts }];
}
