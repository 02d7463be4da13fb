import { failed } from "../failure.ts";
import { onDemand } from "../on-demand.ts";

const loadIpaddr = onDemand("ipaddr.js");

/** An address with a prefix length, as Python's `netaddr.IPNetwork`: the address need not be the network's first. */
export class Network {
  readonly version: 4 | 6;
  readonly address: bigint;
  readonly prefix: number;
  readonly bits: number;
  readonly size: bigint;
  readonly first: bigint;
  readonly last: bigint;

  constructor(version: 4 | 6, address: bigint, prefix?: number) {
    this.version = version;
    this.address = address;
    this.bits = version === 4 ? 32 : 128;
    this.prefix = prefix ?? this.bits;
    this.size = 1n << BigInt(this.bits - this.prefix);
    this.first = address - (address % this.size);
    this.last = this.first + this.size - 1n;
  }

  /** Takes an address or its number, with or without a prefix length or a mask. */
  static parse(text: string): Network | undefined {
    const [written = "", suffix, ...rest] = text.split("/");
    const host = parseHost(written);
    if (!host || suffix === undefined) return host;
    const prefix = /^\d+$/.test(suffix) ? Number(suffix) : prefixOfMask(parseHost(suffix), host.version);
    return rest.length === 0 && prefix !== undefined && prefix <= host.bits
      ? new Network(host.version, host.address, prefix)
      : undefined;
  }

  get netmask(): bigint {
    return (1n << BigInt(this.bits)) - this.size;
  }

  get ip(): string {
    return this.format(this.address);
  }

  get subnet(): string {
    return this.withPrefix(this.first);
  }

  /** The first and last address that a host can have. */
  get usable(): readonly [bigint, bigint] {
    return this.size <= 2n ? [this.first, this.last] : [this.first + 1n, this.last - 1n];
  }

  withPrefix(address = this.address): string {
    return `${this.format(address)}/${this.prefix}`;
  }

  /** Counts from the end if negative. */
  nth(index: bigint): bigint | undefined {
    if (index >= this.size || index < -this.size) return undefined;
    return index < 0n ? this.last + 1n + index : this.first + index;
  }

  includes(other: Network): boolean {
    return other.version === this.version && other.first >= this.first && other.last <= this.last;
  }

  format(address: bigint): string {
    if (address < 0n || address >> BigInt(this.bits) > 0n) throw failed("the result is outside the range of addresses");
    const ipaddr = loadIpaddr();
    const parsed = ipaddr.fromByteArray([...Buffer.from(address.toString(16).padStart(this.bits / 4, "0"), "hex")]);
    if (!(parsed instanceof ipaddr.IPv6)) return parsed.toString();
    return parsed.isIPv4MappedAddress() ? `::ffff:${parsed.toIPv4Address()}` : parsed.toRFC5952String();
  }
}

function parseHost(text: string): Network | undefined {
  if (/^\d{1,39}$/.test(text)) {
    const number = BigInt(text);
    return number >> 128n > 0n ? undefined : new Network(number >> 32n > 0n ? 6 : 4, number);
  }
  const ipaddr = loadIpaddr();
  const isValid =
    text.length < 50 &&
    (ipaddr.IPv4.isValidFourPartDecimal(text) || (ipaddr.IPv6.isValid(text) && !text.includes("%")));
  if (!isValid) return undefined;
  const bytes = Buffer.from(ipaddr.parse(text).toByteArray());
  return new Network(bytes.length === 4 ? 4 : 6, BigInt(`0x${bytes.toString("hex")}`));
}

/** Takes a netmask or its inverse. */
function prefixOfMask(mask: Network | undefined, version: 4 | 6): number | undefined {
  if (mask?.version !== version) return undefined;
  const bits = mask.address.toString(2).padStart(mask.bits, "0");
  return (/^(1*)0*$/.exec(bits) ?? /^(0*)1*$/.exec(bits))?.[1]?.length;
}
