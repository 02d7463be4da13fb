import ipaddr from "ipaddr.js";
import { rangeOf, toAddress } from "../spec/addresses.ts";

/** The address that lies `offset` past the start of an IPv4 subnet. */
export function addressIn(subnet: string, offset: number): string {
  return toAddress(rangeOf(subnet).first + offset);
}

export function contains(subnet: string, address: string): boolean {
  return ipaddr.IPv4.isValidCIDR(subnet) && ipaddr.IPv4.isValid(address)
    ? ipaddr.IPv4.parse(address).match(ipaddr.IPv4.parseCIDR(subnet))
    : false;
}

/** The subnets of that prefix length within a larger one, lowest first. */
export function* subnetsOf(subnet: string, prefixLength: number): Generator<string, undefined> {
  const [, outerLength] = ipaddr.IPv4.parseCIDR(subnet);
  for (let index = 0; index < 2 ** (prefixLength - outerLength); index++) {
    yield `${addressIn(subnet, index * 2 ** (32 - prefixLength))}/${prefixLength}`;
  }
}

/** Both are fixed by kubeadm and the API server. */
export const apiServiceOffset = 1;
export const dnsServiceOffset = 10;
