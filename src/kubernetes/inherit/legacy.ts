// What one node brings into the records. Pure.

import { dirname } from "node:path/posix";
import { kubernetesTraits } from "../../artifacts/versions.ts";
import type { Legacy } from "../../engine/legacy.ts";
import { marks } from "../../host/record.ts";
import { unitPath } from "../../host/unit-file.ts";
import { tokenFileName, tokenListName } from "../../pki/tokens.ts";
import type { Strings } from "../../spec/cluster.ts";
import type { AdoptedNode, InheritedCluster, InheritedControlPlane } from "../../spec/inheritance/node.ts";
import { authorityNames } from "../authorities.ts";
import { leafNames } from "../certificate-table.ts";
import { toYaml } from "../documents.ts";
import {
  componentNames,
  criSocket,
  kubeconfigPath,
  kubernetesPart,
  manifestPath,
  pairPaths,
  paths,
} from "../layout.ts";
import { roleMarks, taintId } from "../node-object.ts";
import { accountsOf } from "../static-tokens.ts";
import { amendmentsBetween, yielding } from "./amendments.ts";
import { inRelease } from "./configuration.ts";
import type { PodManifest } from "./manifest.ts";
import {
  derivedFlags,
  type FoundCluster,
  type FoundNode,
  type FoundServer,
  hasStackedEtcd,
  tokenDirOf,
} from "./read-cluster.ts";
import { byComponent, kubeconfigNames } from "./read-control-plane.ts";
import { containerdVersionOf } from "./runtime.ts";
import { ownSettings, settingsOn } from "./settings.ts";

/** The inherited configuration as it stands for this host, for kubeadm to show what it makes of it. */
export function trialConfiguration(
  cluster: FoundCluster,
  inherited: InheritedCluster,
  { layout, own }: FoundServer,
): string {
  const flags = own.flags["kube-apiserver"];
  const apiVersion = `kubeadm.k8s.io/${kubernetesTraits(own.version).kubeadmApi}`;
  const external = {
    endpoints: flags["etcd-servers"]?.split(","),
    caFile: flags["etcd-cafile"],
    certFile: flags["etcd-certfile"],
    keyFile: flags["etcd-keyfile"],
  };
  const localAPIEndpoint = { advertiseAddress: layout.address, bindPort: layout.apiPort };
  return toYaml(
    { apiVersion, kind: "InitConfiguration", localAPIEndpoint, nodeRegistration: { name: layout.name, criSocket } },
    {
      apiVersion,
      kind: "ClusterConfiguration",
      ...(inRelease(inherited.configuration, own.version) as object),
      ...(!hasStackedEtcd(cluster) && { etcd: { external } }),
      kubernetesVersion: `v${own.version}`,
      imageRepository: own.repository,
    },
  );
}

/** `rendered` is what kubeadm made of the trial configuration, on a control-plane host. */
export function legacyOf(
  cluster: FoundCluster,
  inherited: InheritedCluster,
  node: FoundNode,
  rendered: ReadonlyMap<string, PodManifest> | undefined,
): Legacy {
  const { own, kubelet, layout } = node;
  const controlPlane: InheritedControlPlane | undefined = own && {
    subjects: own.subjects,
    amendments: byComponent((name) => {
      const all = amendmentsBetween(rendered?.get(name) ?? {}, own.pods[name], layout.address);
      return yielding(all, name === "kube-apiserver" ? derivedFlags(cluster) : []);
    }),
  };
  const adopted = adoptedNode(cluster, node);
  const tokenDir = own && tokenDirOf(cluster);
  const tokens = tokenDir ? [tokenListName, ...accountsOf(cluster.found).map(tokenFileName)] : [];
  return {
    settings: settingsOn(cluster, inherited, node),
    ownSettings,
    node: { cluster: inherited, kubelet, controlPlane, adopted },
    // kubekeel's own configuration for kubeadm is elsewhere, but the claim is what shows a control plane to be its own.
    claims: [
      unitPath("kubelet"),
      ...(own ? [paths.kubeadmConfig] : []),
      ...clusterFiles(cluster.certDir, inherited, adopted),
      ...tokens.map((name) => `${tokenDir}/${name}`),
    ],
    formed: [kubernetesPart],
    marks: marksOn(inherited, node),
  };
}

/** The files that go with the node when it is removed. No copy of them is kept, or that would be put back. */
export function clusterFiles(
  certDir: string,
  { encryptionFile }: InheritedCluster,
  adopted: AdoptedNode,
): readonly string[] {
  const ofNode = [paths.kubeletKubeconfig, pairPaths(certDir, "ca").certificate];
  if (!adopted.controlPlane) return [...ofNode, ...(adopted.balancer ? [adopted.balancer.manifestFile] : [])];
  const all = [
    ...ofNode,
    ...[...authorityNames, ...leafNames].flatMap((name) => Object.values(pairPaths(certDir, name))),
    ...["sa.key", "sa.pub", "secrets_encryption.yaml"].map((name) => `${certDir}/${name}`),
    ...(encryptionFile ? [encryptionFile] : []),
    ...kubeconfigNames.map(kubeconfigPath),
    ...componentNames.map(manifestPath),
  ];
  return [...new Set(all)];
}

function adoptedNode({ nodes }: FoundCluster, node: FoundNode): AdoptedNode {
  const { layout, controlPlane, worker, programs, kubeletConfigFile, kubeadmFlags, own } = node;
  const object = nodes.get(layout.name);
  const { labels, taints } = roleMarks(node);
  const present = [...Object.keys(object?.metadata.labels ?? {}), ...(object?.spec?.taints ?? []).map(taintId)];
  const folderOf = (name: keyof typeof programs): string => dirname((programs[name] ?? programs.kubelet)?.path ?? "");
  const { image: _, ...balancer } = node.balancer ?? {};
  return {
    address: layout.address,
    controlPlane,
    worker,
    unmarked: [...labels, ...taints.map(taintId)].filter((mark) => !present.includes(mark)),
    folders: {
      kubelet: folderOf("kubelet"),
      kubeadm: folderOf("kubeadm"),
      kubectl: folderOf("kubectl"),
      ctr: folderOf("ctr"),
    },
    containerdVersion: containerdVersionOf(object) ?? "",
    kubeletConfigFile,
    kubeadmFlags,
    apiNames: own?.apiNames,
    balancer: "pod" in balancer ? (balancer as AdoptedNode["balancer"]) : undefined,
  };
}

/** The programs and images that are there count as delivered. */
function marksOn({ repository, version }: InheritedCluster, { programs, own, balancer }: FoundNode): Strings {
  const ofPrograms = (["kubelet", "kubeadm", "kubectl"] as const).flatMap((name) => {
    const program = programs[name];
    return program?.version ? [[marks.program(name), `${program.version}\n${program.stamp}\n`]] : [];
  });
  const images = ["kube-proxy", ...(own ? componentNames : [])].map((name) => `${repository}/${name}:v${version}`);
  const ofImages = [...images, ...(balancer ? [balancer.image] : [])].map((image) => [marks.image(image), ""]);
  return Object.fromEntries([...ofPrograms, ...ofImages]);
}
