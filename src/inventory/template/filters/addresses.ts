import { spend } from "../budget.ts";
import { type Builtin, type Builtins, entryOf, plain, required, takes } from "../builtin.ts";
import { failed, unsupported } from "../failure.ts";
import { asInteger, asText, isTrue, itemsOf, type Py, toText, wrongType } from "../values.ts";
import { Network } from "./network.ts";

/** `written` tells whether a prefix was given, and is what a query that only filters gives back. */
type Query = (network: Network, written: string) => Py;

const notGlobal = `0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 192.0.2.0/24
  192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 240.0.0.0/4
  ::/127 ::ffff:0:0/96 64:ff9b:1::/48 100::/64 2001::/23 2001:db8::/32 2002::/16 fc00::/7 fe80::/10`;
const multicast = "224.0.0.0/4 ff00::/8";

function liesIn({ version, address }: Network, ranges: string): boolean {
  spend(ranges.length / 4);
  return ranges.split(/\s+/).some((range) => Network.parse(range)?.includes(new Network(version, address)));
}

function keepsIf(condition: (network: Network) => boolean): Query {
  return (network, written) => (condition(network) ? written : null);
}

/** A query that makes sense only for more than one address. */
function ofRange(answer: (network: Network) => Py): Query {
  return (network, written) => {
    if (!written.includes("/")) throw failed("expected a network, but got an address");
    return network.size > 1n ? answer(network) : null;
  };
}

function ifUsable(network: Network, address: bigint): Py {
  const [first, last] = network.usable;
  return network.size > 1n && address >= first && address <= last ? network.format(address) : null;
}

function isHost(network: Network): boolean {
  return network.size <= 2n || network.address !== network.first;
}

function asWritten(network: Network, written: string, address = network.ip): string {
  return written.includes("/") ? `${address}/${network.prefix}` : address;
}

function reverseName({ version, address, ip }: Network): string {
  if (version === 4) return `${ip.split(".").reverse().join(".")}.in-addr.arpa.`;
  return `${[...address.toString(16).padStart(32, "0")].reverse().join(".")}.ip6.arpa.`;
}

const address: Query = (network) => (isHost(network) || network.version === 6 ? network.ip : null);
const hostAndPrefix: Query = (network) =>
  network.size > 2n && [network.first, network.last].includes(network.address) ? false : network.withPrefix();
const firstAddress: Query = (network) => network.format(network.first);
const hostmask: Query = (network) => network.format(network.size - 1n);
const subnet: Query = (network) => network.subnet;
const loopback = keepsIf((network) => liesIn(network, "127.0.0.0/8 ::1/128"));
const wrap: Query = (network, written) =>
  network.version === 6 ? asWritten(network, written, `[${network.ip}]`) : written;
const asIpv4: Query = (network, written) => {
  if (network.version === 4) return written;
  const isEmbedded = network.prefix >= 96 && [0n, 0xffffn].includes(network.address >> 32n);
  return isEmbedded && new Network(4, network.address & 0xffffffffn, network.prefix - 96).withPrefix();
};
const asIpv6: Query = (network, written) =>
  network.version === 6
    ? written
    : new Network(6, (0xffffn << 32n) | network.address, network.prefix + 96).withPrefix();

const queries: Readonly<Record<string, Query>> = {
  "": (network, written) => asWritten(network, written),
  address,
  ip: address,
  "address/prefix": hostAndPrefix,
  "host/prefix": hostAndPrefix,
  gateway: hostAndPrefix,
  host: (network) => (isHost(network) ? network.withPrefix() : null),
  "ip/prefix": (network) => (network.size > 1n && isHost(network) ? network.withPrefix() : null),
  bool: () => true,
  cidr: (network) => network.withPrefix(),
  net: (network) => (network.size > 1n && network.address === network.first ? network.subnet : null),
  network: firstAddress,
  network_id: firstAddress,
  subnet,
  "network/prefix": subnet,
  netmask: (network) => network.format(network.netmask),
  hostmask,
  wildcard: hostmask,
  broadcast: (network) => (network.size > 2n ? network.format(network.last) : null),
  prefix: (network) => BigInt(network.prefix),
  version: (network) => BigInt(network.version),
  size: (network) => network.size,
  size_usable: ({ size, usable: [first, last] }) => (size === 1n ? 0n : last - first + 1n),
  first_usable: ofRange((network) => network.format(network.usable[0])),
  last_usable: ofRange((network) => network.format(network.usable[1])),
  range_usable: ofRange((network) => network.usable.map((end) => network.format(end)).join("-")),
  next_usable: ofRange((network) => ifUsable(network, network.address + 1n)),
  previous_usable: ofRange((network) => ifUsable(network, network.address - 1n)),
  int: (network, written) => (written.includes("/") ? `${network.address}/${network.prefix}` : network.address),
  type: (network) => (network.size > 1n && network.address === network.first ? "network" : "address"),
  revdns: reverseName,
  wrap,
  ipv4: asIpv4,
  v4: asIpv4,
  ipv6: asIpv6,
  v6: asIpv6,
  private: keepsIf((network) => liesIn(network, notGlobal)),
  public: keepsIf((network) => !liesIn(network, `${notGlobal} ${multicast}`)),
  loopback,
  lo: loopback,
  "link-local": keepsIf((network) => liesIn(network, "169.254.0.0/16 fe80::/10")),
  multicast: keepsIf((network) => liesIn(network, multicast)),
  unicast: keepsIf((network) => !liesIn(network, multicast)),
};

function networkOf(value: Py | undefined): Network | undefined {
  spend(8);
  return (typeof value === "string" || typeof value === "bigint") && value ? Network.parse(String(value)) : undefined;
}

/** A number stands for the address that it spells. */
function spelling(network: Network, value: Py): string {
  return /^\d+$/.test(toText(value)) ? network.ip : toText(value);
}

/** `ansible.utils.ipaddr`: false for what is no address, and a list loses such items. */
function ask(value: Py, query: string, version?: 4 | 6): Py {
  if (Array.isArray(value))
    return itemsOf(value)
      .map((item) => ask(item, query, version))
      .filter(isTrue);
  const network = networkOf(value);
  if (!network || (version && network.version !== version)) return false;
  const written = spelling(network, value);
  const named = entryOf(queries, query);
  if (named) return named(network, written);

  if (/^-?\d{1,40}$/.test(query)) {
    if (network.size === 1n) return asWritten(network, written);
    const nth = network.nth(BigInt(query));
    return nth !== undefined && network.withPrefix(nth);
  }
  const range = networkOf(query);
  if (!range) throw unsupported("this query of `ipaddr`");
  return range.includes(network) ? written : null;
}

function asking(version?: 4 | 6): Builtin {
  return takes("query", (value, query = "") => {
    const isAccepted = Array.isArray(value) || ["string", "bigint", "boolean"].includes(typeof value);
    if (!isAccepted) throw wrongType(value, "an address or a list of them");
    return ask(value, toText(query), version);
  });
}

function wrapAll(value: Py): Py {
  if (Array.isArray(value)) return itemsOf(value).map(wrapAll);
  const network = networkOf(value);
  return network ? wrap(network, asWritten(network, toText(value))) : value;
}

function requireNetwork(value: Py | undefined): Network {
  const network = networkOf(asText(value));
  if (!network) throw failed("expected an IP address or network");
  return network;
}

/** A number that may be written as text. */
function wholeNumber(value: Py | undefined): bigint {
  return typeof value === "string" && /^-?\d{1,40}$/.test(value) ? BigInt(value) : asInteger(value);
}

/** A filter that gives false for what is no address or network. */
function onNetwork(parameters: string, answer: (network: Network, ...args: (Py | undefined)[]) => Py): Builtin {
  return takes(parameters, (value, ...args) => {
    const network = networkOf(value);
    return network ? answer(network, ...args) : false;
  });
}

function nthHost(network: Network, index?: Py): Py {
  const nth = network.nth(wholeNumber(index));
  return nth !== undefined && network.format(nth);
}

function ipSubnet(network: Network, query: Py = "", index?: Py): Py {
  const { version, bits, first, prefix, size } = network;
  if (query === "") return network.subnet;
  if (!/^\d+$/.test(toText(query))) {
    const outer = requireNetwork(query);
    if (!outer.includes(network)) throw failed("the subnet is not within the network");
    return String((first - outer.first) / size + 1n);
  }
  const wanted = Number(toText(query));
  if (wanted > bits) return false;
  const position = index === undefined ? undefined : wholeNumber(index);
  if (size === 1n) {
    // For one address: the networks that hold it, from the wanted size down.
    const length = position !== undefined && position < 0n ? bits + Number(position) : wanted + Number(position ?? 0n);
    return length >= wanted && length < bits && new Network(version, first, length).subnet;
  }
  if (wanted < prefix) throw failed("the subnets are larger than the network");
  const step = 1n << BigInt(bits - wanted);
  if (position === undefined) return String(size / step);
  const start = network.nth(position * step);
  return start !== undefined && new Network(version, start, wanted).subnet;
}

export const addressFilters: Builtins = {
  ipaddr: asking(),
  ipv4: asking(4),
  ipv6: asking(6),
  ipwrap: plain(wrapAll),
  ipmath: takes("amount", (value, amount) => {
    const network = requireNetwork(value);
    return network.format(network.address + wholeNumber(amount));
  }),
  ipsubnet: onNetwork("query index", ipSubnet),
  nthhost: onNetwork("query", nthHost),
  next_nth_usable: onNetwork("offset", (network, offset) => ifUsable(network, network.address + wholeNumber(offset))),
  previous_nth_usable: onNetwork("offset", (network, offset) =>
    ifUsable(network, network.address - wholeNumber(offset)),
  ),
  network_in_network: onNetwork("test", (outer, inner) => outer.includes(requireNetwork(inner))),
};

function isAddress(value: Py, version?: 4 | 6): boolean {
  const network = networkOf(value);
  return (
    typeof value === "string" &&
    network !== undefined &&
    !toText(value).includes("/") &&
    (!version || network.version === version)
  );
}

function isRange(value: Py, version?: 4 | 6): boolean {
  const network = networkOf(value);
  return (
    typeof value === "string" &&
    network !== undefined &&
    network.address === network.first &&
    (!version || network.version === version)
  );
}

export const addressTests: Builtins = {
  ip: plain(isRange),
  ipv4: plain((value) => isRange(value, 4)),
  ipv6: plain((value) => isRange(value, 6)),
  ip_address: plain(isAddress),
  ipv4_address: plain((value) => isAddress(value, 4)),
  ipv6_address: plain((value) => isAddress(value, 6)),
  in_network: takes("network", (value, range) => {
    const network = isAddress(value) && networkOf(value);
    return network instanceof Network && networkOf(required(range))?.includes(network) === true;
  }),
};
