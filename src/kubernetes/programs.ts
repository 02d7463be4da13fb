import type { Program } from "../artifacts/catalogue.ts";
import type { Versions } from "../artifacts/versions.ts";
import type { WantedProgram } from "../engine/program-review.ts";
import { findUpgrades, type ProgramUpgrade } from "../engine/program-upgrade.ts";
import { presentVersion } from "../host/programs.ts";
import { unitPath } from "../host/unit-file.ts";
import { recent } from "../recent.ts";
import type { HostSpec, NodeSpec } from "../spec/cluster.ts";
import { containerdPrograms } from "./containerd.ts";
import { type Component, componentNames, manifestPath, paths } from "./layout.ts";
import { folderOf, type Node } from "./node.ts";

/** The programs behind each of a node's two units. */
export function programsOf(node: Node, unit: "containerd" | "kubelet"): readonly WantedProgram[] {
  if (unit === "kubelet") return [{ program: "kubelet", folder: folderOf(node, "kubelet") }];
  // An adopted node's runtime is left alone.
  return node.inherited?.adopted ? [] : runtimePrograms(node.observed.layout.binDir);
}

/** The programs that no unit runs. */
export function toolsOf({ controlPlane }: Pick<NodeSpec, "controlPlane">): readonly ("kubeadm" | "kubectl")[] {
  return controlPlane ? ["kubeadm", "kubectl"] : ["kubeadm"];
}

/** All that a blank host is given to become this node. */
export function programsOfNewNode(node: NodeSpec, { binDir }: HostSpec): readonly Program[] {
  return [...runtimePrograms(binDir).map(({ program }) => program), "kubelet", ...toolsOf(node)];
}

function runtimePrograms(folder: string): readonly WantedProgram[] {
  return [...containerdPrograms(folder), { program: "cni-plugins", folder: paths.cniPrograms, archiveFolder: "." }];
}

/** With the release that the node's kubelet is to have. */
export function versionsOn({ keepsRelease, observed }: Node, versions: Versions): Versions {
  const own = keepsRelease && presentVersion(observed, "kubelet");
  return own ? { ...versions, kubernetes: own } : versions;
}

/** Whether the host has been started as a node. Until then its versions may be corrected freely. */
export function hasRun({ observed }: Node): boolean {
  const traces = [paths.kubeletKubeconfig, paths.kubeletClient, manifestPath("kube-apiserver")];
  return traces.some((path) => observed.files.has(path));
}

/** What must wait for the host's turn. A program that no unit starts yet is simply replaced. */
export function upgradesOf(node: Node, unit: "containerd" | "kubelet", versions: Versions): readonly ProgramUpgrade[] {
  const { observed } = node;
  const isInUse = hasRun(node) || observed.facts.ownFiles.has(unitPath(unit));
  return isInUse ? findUpgrades(observed, programsOf(node, unit), versionsOn(node, versions)) : [];
}

const imagePattern = recent(String, (name: Component) => new RegExp(`/${name}:v(\\d+\\.\\d+\\.\\d+(-[a-z]+\\.\\d+)?)`));

/** By its manifest, which is also what a `kubeadm upgrade` by hand changes. */
export function componentVersion({ observed }: Node, name: Component): string | undefined {
  const manifest = observed.files.get(manifestPath(name));
  return manifest === undefined ? undefined : imagePattern(name).exec(manifest)?.[1];
}

/** Another version than `wanted` that a part of the host's control plane has. */
export function otherControlPlaneVersion(node: Node, wanted: string): string | undefined {
  return componentNames.map((name) => componentVersion(node, name)).find((version) => version && version !== wanted);
}
