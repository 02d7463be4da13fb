import { isIPv4 } from "node:net";
import type { Variables } from "../../inventory/types.ts";
import type { EtcdSpec, HostSpec, KubernetesSpec } from "../cluster.ts";
import { isWithin } from "../formats.ts";
import { isMap } from "../kinds.ts";
import type { SettingsReader } from "../reader.ts";
import type { SettingName } from "../settings/index.ts";
import { hostsOf } from "../topology.ts";
import { refuseDuplicates } from "./checks.ts";
import type { Addresses, Context } from "./context.ts";
import { buildEtcdContainer } from "./etcd-container.ts";
import { proxyEnvironments } from "./proxy.ts";

/** `asked` has the addresses that other settings than `ip` give, and null for one that cannot be told yet. */
export function readAddresses(
  read: SettingsReader,
  facts: ReadonlyMap<string, Variables>,
  asked?: ReadonlyMap<string, string | null | undefined>,
): Map<string, Addresses> {
  const addresses = new Map<string, Addresses>();
  for (const host of read.source.audiences.all) {
    const own = () =>
      read.get("ip", host) ?? (read.isKnown("ip", host) ? routeAddress(read, host, facts.get(host)) : undefined);
    const given = asked?.get(host);
    const address = given === undefined ? own() : (given ?? undefined);
    const accessAddress = read.reading("access_ip", host) ? read.get("access_ip", host) : address;
    addresses.set(host, { address, accessAddress });
  }

  const claims = [...addresses].flatMap(([host, { address, accessAddress }]) => [
    { host, value: address, from: ["ip"] as const },
    ...(accessAddress === address ? [] : [{ host, value: accessAddress, from: ["access_ip"] as const }]),
  ]);
  refuseDuplicates(read, "address", claims);
  return addresses;
}

function routeAddress(read: SettingsReader, host: string, facts: Variables | undefined): string | undefined {
  const route = facts?.ansible_default_ipv4;
  if (isMap(route) && typeof route.address === "string" && isIPv4(route.address)) return route.address;
  if (read.lacksFacts(host)) return undefined;

  // OpenShift's inventories give only the member's address.
  const memberAddress = read.get("etcd_address", host);
  if (memberAddress) return memberAddress;
  read.refuse([], {
    code: "setting-invalid",
    host,
    cause: "the host has no default IPv4 route to take its address from",
    fix: "set `ip` for it",
  });
  return undefined;
}

export function buildHosts(context: Context, etcd: EtcdSpec, kubernetes: KubernetesSpec | undefined): HostSpec[] {
  const { read, layout, addresses } = context;
  const proxyOf = proxyEnvironments(context, kubernetes);
  const members = new Set(layout.members);
  const nodes = new Map(kubernetes?.nodes.map((node) => [node.host, node]));

  return hostsOf(layout).map(({ name, roles }) => {
    const binDir = read.get("bin_dir", name);
    const etcdCertDir = read.get("etcd_cert_dir", name) ?? `${read.get("etcd_config_dir", name)}/ssl`;
    const directories: Directory[] = [
      ["bin_dir", binDir],
      ["etcd_cert_dir", etcdCertDir],
    ];
    if (members.has(name)) {
      const names = (["etcd_data_dir", "etcd_events_data_dir"] as const).slice(0, etcd.clusters.length);
      directories.push(...names.map((each): Directory => [each, read.get(each, name)]));
    }
    const node = nodes.get(name);
    const etcdContainer = members.has(name) ? buildEtcdContainer(context, name, node !== undefined) : undefined;
    const containerd = node?.containerd ?? etcdContainer?.containerd;
    if (containerd) {
      directories.push(["containerd_storage_dir", containerd.rootDir], ["containerd_state_dir", containerd.stateDir]);
    }
    if (node && kubernetes) {
      directories.push(["kube_cert_dir", kubernetes.certDir]);
      if (node.controlPlane && kubernetes.tokenDir) directories.push(["kube_token_dir", kubernetes.tokenDir]);
    }
    refuseNesting(read, name, directories);

    const { address = "", accessAddress = "" } = addresses.get(name) ?? {};
    const inherited = read.source.inherited?.get(name);
    return {
      name,
      roles,
      address,
      accessAddress,
      binDir,
      etcdCertDir,
      ...proxyOf(name),
      ...(etcdContainer && { etcdContainer }),
      ...(inherited && { inherited }),
    };
  });
}

type Directory = readonly [SettingName, string];

const holdsData = /_(data|storage|state)_dir$/;

/** A data directory is moved aside and deleted whole, so nothing else may be in it or around it. */
function refuseNesting(read: SettingsReader, host: string, directories: readonly Directory[]): void {
  for (const [index, [name, path]] of directories.entries()) {
    for (const [otherName, otherPath] of directories.slice(0, index)) {
      const nests = isWithin(path, otherPath) || isWithin(otherPath, path);
      // Two kinds of certificates may nest, as kubeadm's do, but in one directory their `ca` files would be confused.
      if (!nests || (path !== otherPath && !holdsData.test(name) && !holdsData.test(otherName))) continue;
      read.refuse([name, otherName], {
        host,
        cause: `${name} (${path}) and ${otherName} (${otherPath}) overlap`,
        fix: "give each a directory of its own, outside the other",
      });
    }
  }
}
