import ipaddr from "ipaddr.js";
import type { Value, Variables } from "../inventory/types.ts";
import type { HostFacts, InterfaceAddress } from "./facts.ts";

const distributionNames: Readonly<Record<string, string>> = {
  debian: "Debian",
  ubuntu: "Ubuntu",
  rhel: "RedHat",
  centos: "CentOS",
  rocky: "Rocky",
  almalinux: "AlmaLinux",
  fedora: "Fedora",
  ol: "OracleLinux",
  amzn: "Amazon",
};

/** The facts that inventories use, under the names that Ansible's `setup` gives them. */
export function ansibleFacts(host: HostFacts): Variables {
  const interfaces = [...new Set(host.addresses.map((address) => address.interface))];
  const distribution = distributionNames[host.os.id] ?? host.os.id;
  const facts: Variables = {
    ...Object.fromEntries(interfaces.map((name) => [name.replace(/[-:]/g, "_"), describeInterface(host, name)])),
    interfaces,
    default_ipv4: describeDefaultRoute(host),
    all_ipv4_addresses: host.addresses.filter(isIpv4).map(({ address }) => address),
    all_ipv6_addresses: host.addresses.filter((address) => !isIpv4(address)).map(({ address }) => address),
    hostname: host.hostname.split(".")[0] ?? "",
    nodename: host.hostname,
    fqdn: host.hostname,
    machine_id: host.machineId,
    architecture: host.machine,
    machine: host.machine,
    system: "Linux",
    kernel: host.kernel,
    distribution,
    distribution_version: host.os.version,
    distribution_major_version: host.os.version.split(".")[0] ?? "",
    os_family: { debian: "Debian", rhel: "RedHat", other: distribution }[host.os.family],
    processor_vcpus: host.processors,
    memtotal_mb: host.memoryMb,
  };
  const prefixed = Object.entries(facts).map(([name, value]) => [`ansible_${name}`, value]);
  return { ...Object.fromEntries(prefixed), ansible_facts: facts };
}

function isIpv4({ address }: InterfaceAddress): boolean {
  return !address.includes(":");
}

function describeInterface(host: HostFacts, name: string): Value {
  const own = host.addresses.filter((address) => address.interface === name);
  const [primary, ...secondaries] = own.filter(isIpv4).map(describeIpv4);
  return {
    device: name,
    active: true,
    ...(primary && { ipv4: primary, ipv4_secondaries: secondaries }),
    ipv6: own.filter((one) => !isIpv4(one)).map((one) => ({ address: one.address, prefix: String(one.prefixLength) })),
  };
}

function describeDefaultRoute({ defaultRoute, addresses }: HostFacts): Value {
  const address = addresses.find((one) => one.address === defaultRoute?.address);
  if (!defaultRoute || !address) return {};
  const { interface: name, gateway } = defaultRoute;
  return { ...describeIpv4(address), interface: name, alias: name, ...(gateway && { gateway }) };
}

function describeIpv4({ address, prefixLength }: InterfaceAddress): Variables {
  const subnet = `${address}/${prefixLength}`;
  return {
    address,
    prefix: String(prefixLength),
    netmask: ipaddr.IPv4.subnetMaskFromPrefixLength(prefixLength).toString(),
    network: ipaddr.IPv4.networkAddressFromCIDR(subnet).toString(),
    broadcast: ipaddr.IPv4.broadcastAddressFromCIDR(subnet).toString(),
  };
}
