import type { HostFacts } from "../host/facts.ts";
import type { Questions } from "../host/state.ts";
import { unitPath } from "../host/unit-file.ts";
import type { KubernetesSpec, NodeSpec } from "../spec/cluster.ts";
import { containerdQuestions } from "./containerd.ts";
import { inheritedFiles } from "./inherit/files.ts";
import { components, paths } from "./layout.ts";
import { bridgeConfigPath, bridgeUnit } from "./network/bridge.ts";
import { calicoEtcdFiles } from "./network/packaged.ts";

/** Everything on a node that its planners compare with what they want. */
export function nodeQuestions(
  kubernetes: KubernetesSpec,
  node: NodeSpec,
  facts: HostFacts,
  binDir: string,
): readonly Questions[] {
  const { certDir, tokenDir } = kubernetes;
  const adopted = node.inherited?.adopted;
  const units = ["kubelet", bridgeUnit];
  const componentFiles = Object.values(components).flatMap((name) => kubernetes[name].files.map(({ path }) => path));
  const own = {
    folders: [
      paths.configDir,
      paths.manifests,
      paths.balancerDir,
      certDir,
      ...(tokenDir && node.controlPlane ? [tokenDir] : []),
    ],
    files: [
      ...units.map(unitPath),
      paths.manifestsKeeper,
      paths.kubeletConfig,
      paths.kubeletFlags,
      paths.kubeletInstanceConfig,
      paths.kubeletClient,
      paths.kubeletServer,
      bridgeConfigPath,
      ...Object.values(calicoEtcdFiles),
      ...(node.controlPlane ? componentFiles : []),
      ...(node.controlPlane ? inheritedFiles(kubernetes.inherited) : []),
      ...(adopted ? [adopted.kubeletConfigFile, paths.kubeletDropIn, paths.adoptedKubeadmConfig] : []),
      ...(adopted?.balancer ? [adopted.balancer.configFile] : []),
    ],
    listings: [...paths.kubeletDropIns, paths.cniConfigs],
    disks: [binDir],
    units,
  };
  return [own, containerdQuestions(node.containerd, facts)];
}
