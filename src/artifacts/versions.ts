import type { Problem } from "../errors.ts";
import { recent } from "../recent.ts";

const numbersOf = recent(String, (version: string): readonly number[] =>
  version.split(".", 3).map((part) => Number.parseInt(part, 10)),
);

/** Release numbers, with no leading `v`. */
export interface Versions {
  readonly etcd: string;
  readonly kubernetes: string;
  readonly containerd: string;
  readonly runc: string;
  readonly cniPlugins: string;
  readonly coredns: string;
  readonly pause: string;
}

/** The inventory's name for each. */
export const settingOf = {
  kubernetes: "kube_version",
  etcd: "etcd_version",
  containerd: "containerd_version",
  runc: "runc_version",
  cniPlugins: "cni_version",
  coredns: "coredns_version",
  pause: "pod_infra_version",
} as const satisfies Record<keyof Versions, string>;

export interface VersionProblem {
  readonly component: keyof Versions;
  readonly problem: Problem;
}

const releaseNumber = /^\d+\.\d+\.\d+(-(alpha|beta|pre|rc)\.\d+)?$/;
const defaultKubernetes = "1.36.4";

// The runtimes follow containerd's own table of the Kubernetes releases that it is tested with.
const olderRuntime = { containerd: "1.7.34", runc: "1.3.6", cniPlugins: "1.9.1" };
const newerRuntime = { containerd: "2.2.7", runc: "1.3.6", cniPlugins: "1.9.1" };
const newestRuntime = { containerd: "2.3.4", runc: "1.4.3", cniPlugins: "1.9.1" };

/** One row for each supported Kubernetes minor, oldest first: its newest known patch, and what goes with it. */
export const releaseSets: readonly [Versions, ...Versions[]] = [
  { kubernetes: "1.28.15", etcd: "3.5.33", coredns: "1.10.1", pause: "3.9", ...olderRuntime },
  { kubernetes: "1.29.15", etcd: "3.5.33", coredns: "1.11.1", pause: "3.9", ...olderRuntime },
  { kubernetes: "1.30.14", etcd: "3.5.33", coredns: "1.11.3", pause: "3.9", ...olderRuntime },
  { kubernetes: "1.31.14", etcd: "3.5.33", coredns: "1.11.3", pause: "3.10", ...olderRuntime },
  { kubernetes: "1.32.12", etcd: "3.5.33", coredns: "1.11.3", pause: "3.10", ...newerRuntime },
  { kubernetes: "1.33.11", etcd: "3.5.33", coredns: "1.12.0", pause: "3.10", ...newerRuntime },
  { kubernetes: "1.34.11", etcd: "3.5.33", coredns: "1.12.1", pause: "3.10.1", ...newerRuntime },
  { kubernetes: "1.35.8", etcd: "3.6.14", coredns: "1.13.1", pause: "3.10.1", ...newerRuntime },
  { kubernetes: "1.36.4", etcd: "3.6.14", coredns: "1.14.2", pause: "3.10.2", ...newestRuntime },
  { kubernetes: "1.37.0", etcd: "3.6.14", coredns: "1.14.6", pause: "3.10.2", ...newestRuntime },
];

/** The network plugins' releases, and the tags of the local balancer's images. */
export const defaultAddonVersions = {
  calico: "3.31.7",
  flannel: "0.28.9",
  cilium: "1.20.0",
  nginx: "1.30.1-alpine",
  haproxy: "3.2.19-alpine",
} as const;

/** The oldest minor of each network plugin that kubekeel can fit to a cluster. */
const oldestNetworkPlugins = { calico: "3.27", flannel: "0.24", cilium: "1.16" } as const;
type NetworkPlugin = keyof typeof oldestNetworkPlugins;

/** An older API server rejects this Calico's definitions, whose rules call `isCIDR`. */
const networkPluginNeeds = [{ plugin: "calico", from: "3.32", kubernetes: "1.31" }] as const;

/** Renders Cilium's chart, on the operator's machine. */
export const helmVersion = "4.2.0";

/** The oldest and newest minor of each component, both included. A bare major takes in all its minors. */
export const supportedRanges: Readonly<Record<keyof Versions, { label: string; from: string; to: string }>> = {
  etcd: { label: "etcd", from: "3.4", to: "3.7" },
  kubernetes: { label: "Kubernetes", from: "1.28", to: "1.37" },
  containerd: { label: "containerd", from: "1.7", to: "2" },
  runc: { label: "runc", from: "1.1", to: "1" },
  cniPlugins: { label: "CNI plugins", from: "1.1", to: "1" },
  coredns: { label: "CoreDNS", from: "1.8", to: "1" },
  pause: { label: "pause image", from: "3.6", to: "3" },
};

/** From this Kubernetes minor on, the component must be at least this new. */
const floors = [{ kubernetes: "1.36", component: "containerd", floor: "2.0" }] as const;

/** kubeadm's `MinExternalEtcdVersion`. The last row that applies counts; `only` keeps a row to its own minor. */
const kubeadmEtcdFloors: readonly { from: string; only?: string; etcd: string }[] = [
  { from: "1.31.0", etcd: "3.5.11" },
  { from: "1.31.14", only: "1.31", etcd: "3.5.24" },
  { from: "1.32.10", only: "1.32", etcd: "3.5.24" },
  { from: "1.33.6", only: "1.33", etcd: "3.5.24" },
  { from: "1.34.0", etcd: "3.5.21" },
  { from: "1.34.2", etcd: "3.5.24" },
];

const etcdHazards = [
  { from: "3.5.0", to: "3.5.2", why: "a member that is killed under load can lose committed writes" },
  { from: "3.5.3", to: "3.5.5", why: "a member that crashes while defragmenting can apply writes twice" },
] as const;

/** Fills in what was not asked for with the releases that go with the Kubernetes minor. */
export function chooseVersions(asked: Partial<Versions>): Versions {
  const kubernetes = asked.kubernetes ?? defaultKubernetes;
  const defaults = releaseSets.findLast((set) => isAtLeast(kubernetes, minorOf(set.kubernetes))) ?? releaseSets[0];
  return {
    kubernetes,
    etcd: asked.etcd ?? defaults.etcd,
    containerd: asked.containerd ?? defaults.containerd,
    runc: asked.runc ?? defaults.runc,
    cniPlugins: asked.cniPlugins ?? defaults.cniPlugins,
    coredns: asked.coredns ?? defaults.coredns,
    pause: asked.pause ?? defaults.pause,
  };
}

/** The versions that are outside the table or do not fit the others. Without Kubernetes only etcd's matters. */
export function checkVersions(versions: Versions, use: { readonly kubernetes: boolean }): VersionProblem[] {
  const components = use.kubernetes ? (Object.keys(supportedRanges) as (keyof Versions)[]) : (["etcd"] as const);
  return components.flatMap((component) => {
    const cause = whyUnsupported(component, versions);
    if (cause === undefined) return [];
    const suggestion = suggestVersion(component, versions.kubernetes);
    return [{ component, problem: { code: "version-unsupported", cause, fix: `use a release such as ${suggestion}` } }];
  });
}

function whyUnsupported(component: keyof Versions, versions: Versions): string | undefined {
  const version = versions[component];
  const { label, from, to } = supportedRanges[component];
  const shape = component === "pause" ? /^\d+\.\d+(\.\d+)?$/ : releaseNumber;
  if (!shape.test(version)) return `${label} ${JSON.stringify(version)} is not a whole release number`;
  if (!isWithin(version, from, to)) return `${label} ${version} is outside the supported ${from} to ${to}.x`;

  const unmet = floors.find(
    (row) =>
      row.component === component && isAtLeast(versions.kubernetes, row.kubernetes) && !isAtLeast(version, row.floor),
  );
  return unmet && `Kubernetes ${versions.kubernetes} needs ${label} ${unmet.floor} or newer, not ${version}`;
}

/** For a containerd that kubekeel does not install, and so need not support. */
export function whyRuntimeTooOld(containerd: string, kubernetes: string): string | undefined {
  const unmet = floors.find((row) => isAtLeast(kubernetes, row.kubernetes) && !isAtLeast(containerd, row.floor));
  return unmet && `Kubernetes ${kubernetes} needs containerd ${unmet.floor} or newer, not ${containerd}`;
}

export function checkNetworkVersion(plugin: NetworkPlugin, version: string, kubernetes: string): Problem[] {
  const cause = whyNetworkUnsupported(plugin, version, kubernetes);
  const fix = `use a release such as ${defaultAddonVersions[plugin]}`;
  return cause === undefined ? [] : [{ code: "version-unsupported", cause, fix }];
}

function whyNetworkUnsupported(plugin: NetworkPlugin, version: string, kubernetes: string): string | undefined {
  const oldest = oldestNetworkPlugins[plugin];
  if (!releaseNumber.test(version)) return `${plugin} ${JSON.stringify(version)} is not a whole release number`;
  if (!isAtLeast(version, oldest)) return `${plugin} ${version} is older than the supported ${oldest}`;

  const unmet = networkPluginNeeds.find(
    (row) => row.plugin === plugin && isAtLeast(version, row.from) && !isAtLeast(kubernetes, row.kubernetes),
  );
  return unmet && `${plugin} ${version} needs Kubernetes ${unmet.kubernetes} or newer, not ${kubernetes}`;
}

function suggestVersion(component: keyof Versions, kubernetes: string): string {
  const sameMinor = releaseSets.find((set) => minorOf(set.kubernetes) === minorOf(kubernetes));
  return (sameMinor ?? chooseVersions({}))[component];
}

/** No cluster is built with these, but one that has them is adopted, and can be upgraded. */
export function isLegacyEtcd(version: string): boolean {
  return releaseNumber.test(version) && isWithin(version, "3.2", "3.3");
}

/** Why this release is known to corrupt data, if it is. */
export function etcdHazard(version: string): string | undefined {
  return etcdHazards.find(({ from, to }) => isWithin(version, from, to))?.why;
}

/** The oldest etcd that passes kubeadm's `ExternalEtcdVersion` check. */
export function kubeadmEtcdFloor(kubernetes: string): string {
  const row = kubeadmEtcdFloors.findLast(
    ({ from, only }) => isAtLeast(kubernetes, from) && (only === undefined || only === minorOf(kubernetes)),
  );
  return row?.etcd ?? "3.4.13";
}

export interface KubernetesTraits {
  readonly kubeadmApi: "v1beta3" | "v1beta4";
  /** Whether `super-admin.conf` holds `system:masters`, and `admin.conf` only `kubeadm:cluster-admins`. */
  readonly superAdmin: boolean;
  readonly refusesCgroupV1: boolean;
  /** Whether kube-proxy has the nftables mode with no feature gate. */
  readonly nftablesProxy: boolean;
  /** Whether `kubeadm upgrade` still reads the CRI socket from the Node's annotation. */
  readonly criSocketAnnotation: boolean;
  /** The organisation of the `apiserver-kubelet-client` certificate. */
  readonly kubeletClientGroup: string | undefined;
}

export function kubernetesTraits(version: string): KubernetesTraits {
  const superAdmin = isAtLeast(version, "1.29");
  const adminGroup = superAdmin ? "kubeadm:cluster-admins" : "system:masters";
  return {
    kubeadmApi: isAtLeast(version, "1.31") ? "v1beta4" : "v1beta3",
    superAdmin,
    refusesCgroupV1: isAtLeast(version, "1.35"),
    nftablesProxy: isAtLeast(version, "1.31"),
    criSocketAnnotation: !isAtLeast(version, "1.34"),
    kubeletClientGroup: isAtLeast(version, "1.37") ? undefined : adminGroup,
  };
}

export function containerdTraits(version: string): { readonly configVersion: 2 | 3; readonly pullsInDaemon: boolean } {
  const isSecond = isAtLeast(version, "2.0");
  return { configVersion: isSecond ? 3 : 2, pullsInDaemon: isSecond };
}

/** Compares only as many numbers as `floor` has. A pre-release counts as its release. */
export function isAtLeast(version: string, floor: string): boolean {
  return compareTo(version, floor) >= 0;
}

function isWithin(version: string, from: string, to: string): boolean {
  return isAtLeast(version, from) && compareTo(version, to) <= 0;
}

function compareTo(version: string, bound: string): number {
  const numbers = numbersOf(version);
  for (const [place, number] of numbersOf(bound).entries()) {
    if ((numbers[place] ?? 0) !== number) return (numbers[place] ?? 0) - number;
  }
  return 0;
}

function minorOf(version: string): string {
  return version.split(".", 2).join(".");
}

/** The release of etcd that an image's tag names, if it names one. */
export function etcdVersionOfImage(image: string): string | undefined {
  return /:v?(3\.\d+\.\d+)[^/]*$/.exec(image)?.[1];
}
