import type { ObservedHost } from "../engine/observed-host.ts";
import type { Problem } from "../errors.ts";
import { hasStore } from "../etcd/store.ts";
import type { K3sLayout, MemberLayout, NodeLayout } from "../host/record.ts";
import { hasRunK3s } from "../k3s/node.ts";
import { manifestPath, paths } from "../kubernetes/layout.ts";
import type { ClusterSpec } from "../spec/cluster.ts";

const memberFields: Partial<Record<keyof MemberLayout, string>> = {
  clientPort: "client port",
  peerPort: "peer port",
};

const nodeFields: Partial<Record<keyof NodeLayout, string>> = {
  name: "the node's name",
  apiPort: "the API's port",
  certDir: "the certificates' directory",
  containerdRootDir: "containerd's storage directory",
  containerdStateDir: "containerd's state directory",
  dnsDomain: "the DNS domain",
  serviceSubnet: "the service subnet",
  podSubnet: "the pod subnet",
  nodePrefixLength: "the size of a node's subnet",
  networkPlugin: "the network plugin",
  networkMode: "the pod network",
  encryption: "encryption at rest",
};

const k3sFields: Partial<Record<keyof K3sLayout, string>> = {
  name: "the node's name",
  role: "k3s's role",
  dataDir: "k3s's data directory",
  configFile: "the place of config.yaml",
};

const k3sServerFields: Partial<Record<keyof K3sLayout, string>> = {
  address: "the server's address",
  httpsPort: "the API's port",
  datastore: "the datastore",
  dnsDomain: "the DNS domain",
  serviceSubnet: "the service subnet",
  podSubnet: "the pod subnet",
  flannel: "flannel's backend",
  encryptsSecrets: "secrets-encryption",
};

type Difference = readonly [what: string, has: unknown, wanted: unknown];

/** What cannot be changed under a service that has run. Until it has, the inventory may still be corrected freely. */
export function checkChanges(spec: ClusterSpec, hosts: readonly ObservedHost[]): readonly Problem[] {
  return hosts.flatMap((host) =>
    [...differencesOn(spec, host), ...k3sDifferencesOn(spec, host)]
      .filter(([, has, wanted]) => has !== undefined && has !== "" && wanted !== undefined && has !== wanted)
      .map(([what, has, wanted]) => ({
        code: "change-unsupported",
        host: host.name,
        cause: `the inventory changes ${what} from ${has} to ${wanted}, which kubekeel cannot do to a live cluster`,
        fix: `have the inventory say ${has}${what === nodeFields.name ? ", or remove the host with --prune and add it again" : ""}`,
      })),
  );
}

function differencesOn({ etcd }: ClusterSpec, host: ObservedHost): readonly Difference[] {
  const { facts, layout } = host;
  const recorded = facts.record?.layout ?? layout;
  const members = recorded.members.filter((member) => hasStore(host, member));
  const hasRun = [paths.kubeletKubeconfig, manifestPath("kube-apiserver")].some((path) => host.files.has(path));
  const node = hasRun || !layout.node ? recorded.node : undefined;
  if (members.length === 0 && !node) return [];

  return [
    ["bin_dir", recorded.binDir, layout.binDir],
    ...(members.length > 0 || node?.controlPlane
      ? [["etcd_cert_dir", recorded.etcdCertDir, layout.etcdCertDir] as const]
      : []),
    ...members.flatMap((member): readonly Difference[] => {
      const wanted = layout.members.find(({ cluster }) => cluster === member.cluster);
      if (!wanted) return [[`having ${member.unit}`, true, etcd.clusters.some(({ name }) => name === member.cluster)]];
      return compare(memberFields, member, wanted).map(([what, ...values]) => [`${member.unit}'s ${what}`, ...values]);
    }),
    ...(node && layout.node ? compare(nodeFields, node, layout.node) : []),
  ];
}

function k3sDifferencesOn({ k3s }: ClusterSpec, host: ObservedHost): readonly Difference[] {
  const { facts, layout } = host;
  const { binDir, k3s: recorded } = facts.record?.layout ?? {};
  if (recorded && !k3s) return [["being a k3s cluster", true, false]];
  if (!recorded || !layout.k3s || !hasRunK3s(host, recorded)) return [];
  const fields = { ...k3sFields, ...(recorded.role === "server" && k3sServerFields) };
  return [["k3s's install directory", binDir, layout.binDir], ...compare(fields, recorded, layout.k3s)];
}

function compare<T>(fields: Partial<Record<keyof T, string>>, has: T, wanted: T): readonly Difference[] {
  return (Object.keys(fields) as (keyof T)[]).map((field) => [fields[field] ?? "", has[field], wanted[field]]);
}
