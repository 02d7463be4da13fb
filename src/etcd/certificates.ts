import ipaddr from "ipaddr.js";
import { type ObservedHost, witnessesOf } from "../engine/observed-host.ts";
import { authorityFiles, leafFiles, readPair } from "../engine/pair-files.ts";
import { type FileReview, reviewFiles } from "../engine/wanted-files.ts";
import { type Authority, settleAuthority } from "../pki/authority.ts";
import type { KeyPair, Profile } from "../pki/material.ts";
import { settleLeaf } from "../pki/verdict.ts";
import type { EtcdSpec } from "../spec/cluster.ts";
import { logDir, pairPaths, unitNames } from "./layout.ts";

export interface EtcdCertificates {
  readonly authority: Authority;
  /** For each host that holds any. */
  readonly reviews: ReadonlyMap<string, FileReview>;
  /** What kubekeel presents to each member: that host's own admin certificate. */
  readonly admins: ReadonlyMap<string, KeyPair>;
}

interface Row {
  readonly kind: "member" | "admin" | "node";
  readonly heldBy: "members" | "clients";
  readonly usages: Profile["usages"];
}

/** etcd and its clients read these again for each handshake, so a new one restarts nothing. */
const rows: readonly Row[] = [
  // A member is the client of its peers, and of itself through its JSON gateway.
  { kind: "member", heldBy: "members", usages: ["server", "client"] },
  { kind: "admin", heldBy: "members", usages: ["client"] },
  { kind: "node", heldBy: "clients", usages: ["client"] },
];

const shortestAuthorityDays = 3650;

export function reviewEtcdCertificates(etcd: EtcdSpec, hosts: readonly ObservedHost[], now: number): EtcdCertificates {
  const clients = new Set(etcd.clients);
  const authority = settleEtcdAuthority(etcd, hosts);
  const reviews = new Map<string, FileReview>();
  const admins = new Map<string, KeyPair>();

  for (const host of hosts) {
    const { etcdCertDir, members, node } = host.layout;
    const holds = { members: members.length > 0, clients: clients.has(host.name) };
    if (!holds.members && !holds.clients) continue;

    const leaves = rows
      .filter(({ heldBy }) => holds[heldBy])
      .flatMap((row) => {
        const paths = pairPaths(etcdCertDir, `${row.kind}-${host.name}`);
        const request = { host: host.name, path: paths.certificate, authority, found: readPair(host, paths) };
        const leaf = settleLeaf({ ...request, profile: profileOf(row, etcd, host) }, now);
        if (row.kind === "admin") admins.set(host.name, leaf);
        return leafFiles(paths, leaf);
      });
    const { certificate, key } = pairPaths(etcdCertDir, "ca");
    const readers = [...members.map(({ unit }) => unit), ...(node?.controlPlane ? ["kube-apiserver"] : [])];
    const trust = authorityFiles({ certificate, key: holds.members ? key : undefined }, authority, readers);
    reviews.set(host.name, reviewFiles(host, [...trust, ...leaves]));
  }
  return { authority, reviews, admins };
}

function settleEtcdAuthority(etcd: EtcdSpec, hosts: readonly ObservedHost[]): Authority {
  const hasData = (host: ObservedHost): boolean =>
    host.layout.members.some((one) => host.filledStores.has(logDir(one)));
  return settleAuthority({
    label: "the etcd CA",
    commonName: "etcd-ca",
    days: Math.max(etcd.certificateDays, shortestAuthorityDays),
    copies: hosts.map((host) => ({ host: host.name, ...readPair(host, pairPaths(host.layout.etcdCertDir, "ca")) })),
    leaves: hosts.flatMap(({ name, layout, files }) => {
      const value = layout.members[0] && files.get(layout.members[0].server.certificate);
      return value ? [{ host: name, value }] : [];
    }),
    inUse: hosts.some(hasData) || witnessesOf(unitNames.main, hosts).length > 0,
  });
}

function profileOf({ kind, usages }: Row, etcd: EtcdSpec, host: ObservedHost): Profile {
  const profile = { commonName: `etcd-${kind}-${host.name}`, usages, days: etcd.certificateDays };
  if (kind !== "member") return profile;
  // Only its own names, so that no certificate changes when a member joins.
  const addresses = host.layout.members.flatMap(({ address, accessAddress }) => [
    address,
    accessAddress,
    sourceFor(address, host),
  ]);
  const ownName = /^[a-z\d.-]+$/i.test(host.name) ? [host.name] : [];
  const names = [...ownName, "localhost", "127.0.0.1", ...addresses, host.spec.address, ...etcd.extraNames];
  return { ...profile, names };
}

/**
 * A peer refuses a member whose certificate lacks the address that its connections come from. For a secondary address,
 * the kernel chooses the first one of the subnet.
 */
function sourceFor(address: string, { facts }: ObservedHost): string {
  if (!ipaddr.IPv4.isValid(address)) return address;
  const primary = facts.addresses.find(
    (own) =>
      ipaddr.IPv4.isValid(own.address) &&
      ipaddr.IPv4.parse(address).match(ipaddr.IPv4.parse(own.address), own.prefixLength),
  );
  return primary?.address ?? address;
}
