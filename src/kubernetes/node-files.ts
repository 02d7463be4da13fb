import { pairPaths as etcdPairPaths } from "../etcd/layout.ts";
import type { NodeLayout } from "../host/record.ts";
import type { HostState } from "../host/state.ts";
import { unitPath } from "../host/unit-file.ts";
import type { HostSpec } from "../spec/cluster.ts";
import { inheritedFiles } from "./inherit/files.ts";
import { componentNames, kubeconfigPath, manifestPath, pairPaths, paths } from "./layout.ts";
import { bridgeUnit } from "./network/bridge.ts";
import { calicoEtcdFiles } from "./network/packaged.ts";

type Holder = Pick<HostState, "name" | "facts">;
type Place = Pick<NodeLayout, "certDir">;

/** The key that only a control-plane host has. It is removed last, so that it shows a demotion to be unfinished. */
export function controlPlaneKey({ certDir }: Place): string {
  return `${certDir}/sa.key`;
}

/** What kubekeel wrote because the host is in the control plane. */
export function controlPlaneFilesOn(host: Holder, place: Place, usesEtcd: boolean): readonly string[] {
  const etcdCertDir = host.facts.record?.layout.etcdCertDir ?? "";
  const etcdPairs = ["apiserver-etcd-client", ...(usesEtcd ? [] : [`node-${host.name}`])];
  const named = [
    paths.kubeadmConfig,
    ...inheritedFiles(host.facts.record?.inherited?.node?.cluster),
    ...componentNames.map(manifestPath),
    ...["admin", "super-admin", "controller-manager", "scheduler"].map(kubeconfigPath),
    ...etcdPairs.flatMap((name) => Object.values(etcdPairPaths(etcdCertDir, name))),
  ];
  const last = controlPlaneKey(place);
  const spared = [last, pairPaths(place.certDir, "ca").certificate];
  const isKey = (path: string): boolean => path.replace(/\/[^/]+$/, "") === place.certDir && !spared.includes(path);
  const isToken = (path: string): boolean => /\/(known_tokens\.csv|system:[^/]+\.token)$/.test(path);
  const isConfig = (path: string): boolean => path.startsWith(`${paths.configDir}/apiserver/`);
  const own = writtenOn(host);
  return [
    ...own.filter((path) => named.includes(path) || isKey(path) || isToken(path) || isConfig(path)),
    ...own.filter((path) => path === last),
  ];
}

/** What kubekeel wrote because the host is a node, but for its programs and kernel settings. */
export function nodeFilesOn(host: Holder & { spec?: HostSpec }, place: Place, usesEtcd: boolean): readonly string[] {
  const keepsContainerd = host.spec?.etcdContainer?.containerd !== undefined;
  const folders = [
    paths.configDir,
    paths.kubeletDir,
    paths.cniConfigs,
    ...(keepsContainerd ? [] : [paths.registries]),
  ].map((folder) => `${folder}/`);
  const named = [
    ...["kubelet", bridgeUnit].map(unitPath),
    paths.kubeletDropIn,
    ...(keepsContainerd ? [] : [unitPath("containerd"), paths.containerdConfig, paths.containerdEnvironment]),
    pairPaths(place.certDir, "ca").certificate,
    ...Object.values(calicoEtcdFiles),
  ];
  const etcdCertDir = `${host.facts.record?.layout.etcdCertDir}/`;
  const isOfNode = (path: string): boolean =>
    named.includes(path) || (folders.some((folder) => path.startsWith(folder)) && !path.startsWith(etcdCertDir));
  return [...new Set([...controlPlaneFilesOn(host, place, usesEtcd), ...writtenOn(host).filter(isOfNode)])];
}

function writtenOn({ facts }: Holder): readonly string[] {
  return [...facts.ownFiles].filter((path) => !path.endsWith("/"));
}
