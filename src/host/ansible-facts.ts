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
  const facts: Record<string, Value> = {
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
  for (const name of interfaces) facts[name.replace(/[-:]/g, "_")] ??= describeInterface(host, name);
  const prefixed: Record<string, Value> = { ansible_facts: facts };
  for (const [name, value] of Object.entries(facts)) prefixed[`ansible_${name}`] = value;
  return prefixed;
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
  const octets = address.split(".").map(Number);
  const mask = octets.map((_, place) => (0xff00 >> Math.min(8, Math.max(0, prefixLength - 8 * place))) & 0xff);
  return {
    address,
    prefix: String(prefixLength),
    netmask: mask.join("."),
    network: mask.map((bits, place) => (octets[place] ?? 0) & bits).join("."),
    broadcast: mask.map((bits, place) => (octets[place] ?? 0) | (0xff ^ bits)).join("."),
  };
}
