import { isIPv4, isIPv6 } from "node:net";
import type { Value } from "../inventory/types.ts";
import { integer, type Kind, kind, Mismatch, text } from "./kinds.ts";

export const port = integer(1, 65_535, "a port");

export const portRange = kind("a range of ports such as 30000-32767", (value) => {
  const [range, from, to] = /^(\d+)-(\d+)$/.exec(text.parse(value)) ?? [];
  return Number(from) >= 1 && Number(from) <= Number(to) && Number(to) <= 65_535 ? range : undefined;
});

export const ipv4 = kind("an IPv4 address", (value) => {
  const address = withoutIpv6(value, "an IPv4 address");
  return isIPv4(address) ? address : undefined;
});

/** An address that one host can hold: neither the wildcard nor multicast. */
export const hostAddress = kind("a host's IPv4 address", (value) => {
  const address = ipv4.parse(value);
  return address.startsWith("0.") || Number.parseInt(address, 10) >= 224 ? undefined : address;
});

export const subnet: Kind<string> = kind("an IPv4 subnet such as 10.233.0.0/18", (value) => {
  const cidr = withoutIpv6(value, "an IPv4 subnet");
  const [, address = "", length] = /^([\d.]+)\/([12]?\d|3[0-2])$/.exec(cidr) ?? [];
  if (!isIPv4(address)) return undefined;
  const { first } = rangeOf(cidr);
  if (first === toNumber(address)) return cidr;
  throw new Mismatch(value, "a subnet written with its first address", { fix: `write ${toAddress(first)}/${length}` });
});

function withoutIpv6(value: Value, expected: string): string {
  const written = typeof value === "string" ? value.trim() : "";
  const hasIpv6 = written.split(/[,/]/).some((part) => isIPv6(part.trim()));
  if (hasIpv6) throw new Mismatch(value, expected, { unsupported: true });
  return written;
}

export function isDnsName(name: string): boolean {
  return name.length <= 253 && name.split(".").every((label) => /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/.test(label));
}

export const dnsName = kind("a DNS name", (value) => {
  const name = text.parse(value).toLowerCase();
  return typeof value === "string" && isDnsName(name) ? name : undefined;
});

export const dialledName = kind("a DNS name or an IPv4 address", (value) => {
  const name = withoutIpv6(value, "a DNS name or an IPv4 address").toLowerCase();
  // Digits and dots that are no address are a slip, though they would pass as a name.
  return (/^[\d.]+$/.test(name) ? isIPv4(name) : isDnsName(name)) ? name : undefined;
});

export const certificateName = kind("a DNS name or an IP address", (value) => {
  const name = text.parse(value).toLowerCase();
  if (isIPv6(name)) return name.includes("%") ? undefined : name;
  const wildcard = name.startsWith("*.") ? "*." : "";
  return wildcard + dialledName.parse(name.slice(wildcard.length));
});

export function prefixLength(cidr: string): number {
  return Number(cidr.slice(cidr.indexOf("/") + 1));
}

export function isIn(cidr: string): (address: string) => boolean {
  const { first, last } = rangeOf(cidr);
  return (address) => {
    const number = toNumber(address);
    return number >= first && number <= last;
  };
}

export function overlap(one: string, other: string): boolean {
  const [a, b] = [rangeOf(one), rangeOf(other)];
  return a.first <= b.last && b.first <= a.last;
}

export function rangeOf(cidr: string): { first: number; last: number } {
  const size = 2 ** (32 - prefixLength(cidr));
  const first = Math.floor(toNumber(cidr.slice(0, cidr.indexOf("/"))) / size) * size;
  return { first, last: first + size - 1 };
}

function toNumber(address: string): number {
  return address.split(".").reduce((sum, octet) => sum * 256 + Number(octet), 0);
}

export function toAddress(number: number): string {
  return [24, 16, 8, 0].map((shift) => (number >>> shift) & 255).join(".");
}
