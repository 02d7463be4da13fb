import type { Problem } from "../../errors.ts";
import { bringsNetwork } from "../../kubernetes/objects.ts";
import type { EtcdStatus } from "../../operations/status-report.ts";
import type { ClusterSpec } from "../../spec/cluster.ts";
import type { RecordedHost } from "../recorded.ts";

/** A setting, what the inventory makes of it, and what runs. */
type Row = readonly [setting: string, wanted: string | undefined, found: string | null | undefined];

/** Where the inventory says one thing and a host does another. What it leaves unsaid is no difference. Pure. */
export function warnOfDifferences(
  spec: ClusterSpec,
  hosts: readonly RecordedHost[],
  etcd: readonly EtcdStatus[],
): readonly Problem[] {
  const plain = (text: string): string => text.replace(/^v(?=\d)|\/$/g, "");
  return hosts.flatMap((host) =>
    rowsOf(spec, host, etcd).flatMap(([setting, wanted, found]): readonly Problem[] => {
      if (!spec.remembered.owned.includes(setting) || !wanted || !found || plain(wanted) === plain(found)) return [];
      const cause = `${setting} is ${wanted} in the inventory, and ${found} on the host`;
      return [{ code: "inventory-differs", host: host.name, cause, fix: "have the inventory say what runs" }];
    }),
  );
}

function rowsOf(spec: ClusterSpec, { name, record, found }: RecordedHost, etcd: readonly EtcdStatus[]): readonly Row[] {
  const { members, node } = record.layout;
  const { kubernetes, k3s, versions } = spec;
  const plugin = kubernetes?.network.plugin;
  const member = members.find(({ cluster }) => cluster === "main");
  const wanted = spec.etcd.clusters.find((one) => one.name === "main")?.members.find(({ host }) => host === name);
  const etcdVersion = etcd.find((one) => one.name === "main")?.members.find(({ host }) => host === name)?.version;
  return [
    ["etcd_version", versions.etcd, member && etcdVersion],
    ["etcd_member_name", wanted?.name, member?.name],
    ["etcd_data_dir", wanted?.dataDir, member?.dataDir],
    ["kube_version", versions.kubernetes, found?.versions.kubernetes],
    ["kube_override_hostname", kubernetes?.nodes.find(({ host }) => host === name)?.name, node?.name],
    ["kube_service_addresses", kubernetes?.serviceSubnet, node?.serviceSubnet],
    ["kube_pods_subnet", kubernetes?.podSubnet, node?.podSubnet],
    ["dns_domain", kubernetes?.dnsDomain, node?.dnsDomain],
    ["kube_network_plugin", plugin && bringsNetwork(plugin) ? plugin : undefined, node?.networkPlugin],
    ["k3s_version", k3s?.version, found?.versions.k3s],
    ["k3s_release_version", k3s?.version, found?.versions.k3s],
  ];
}
