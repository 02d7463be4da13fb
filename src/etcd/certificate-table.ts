import ipaddr from "ipaddr.js";
import type { ObservedHost } from "../engine/observed-host.ts";
import type { MemberLayout, PairPaths } from "../host/record.ts";
import type { Profile } from "../pki/material.ts";
import { namesOf, parseCertificate, subjectOf } from "../pki/parse.ts";
import { allows } from "../pki/verdict.ts";
import type { EtcdSpec } from "../spec/cluster.ts";
import { pairPaths } from "./layout.ts";

/** etcd and its clients read these again for each handshake, so a new one restarts nothing. */
export interface LeafRow {
  readonly kind: "member" | "admin" | "node";
  readonly paths: PairPaths;
  readonly profile: Profile;
}

/** The pairs that the host holds. Another tool may use one for several ends, and then the first counts. */
export function leafRows(etcd: EtcdSpec, host: ObservedHost, isClient: boolean): readonly LeafRow[] {
  const { members, etcdCertDir } = host.layout;
  const { inherited } = host.spec;
  const row = (kind: LeafRow["kind"], paths: PairPaths, isKept: boolean, more: Partial<Profile> = {}): LeafRow => {
    const usual: Profile = { commonName: `etcd-${kind}-${host.name}`, usages: ["client"], days: etcd.certificateDays };
    const found = isKept ? host.files.get(paths.certificate) : undefined;
    return { kind, paths, profile: asFound({ ...usual, ...more }, found, kind === "member" ? etcd.extraNames : []) };
  };
  const isKept = (member: MemberLayout): boolean => member.inherited?.origin !== undefined;
  const client = inherited?.etcd?.client?.pair ?? pairPaths(etcdCertDir, `node-${host.name}`);
  const rows = [
    ...members.flatMap((member) =>
      [member.server, member.inherited?.tls?.peer ?? member.server].map((paths) =>
        row("member", paths, isKept(member), memberProfile(etcd, host, member)),
      ),
    ),
    ...members.map((member) => row("admin", member.admin, isKept(member))),
    ...(isClient ? [row("node", client, inherited !== undefined)] : []),
  ];
  return rows.filter(
    ({ paths }, index) => rows.findIndex((one) => one.paths.certificate === paths.certificate) === index,
  );
}

/** Only its own names, so that no certificate changes when a member joins. */
function memberProfile(etcd: EtcdSpec, host: ObservedHost, { inherited }: MemberLayout): Partial<Profile> {
  const addresses = host.layout.members.flatMap(({ address, accessAddress }) => [
    address,
    accessAddress,
    sourceFor(address, host),
  ]);
  const ownName = /^[a-z\d.-]+$/i.test(host.name) ? [host.name] : [];
  // Peers that ask for one of these accept no other.
  const [commonName, ...demanded] = ["CN", "HOSTNAME"].map(
    (what) => inherited?.environment[`ETCD_PEER_CERT_ALLOWED_${what}`]?.split(",")[0] ?? "",
  );
  const names = [...ownName, "localhost", "127.0.0.1", ...addresses, host.spec.address, ...etcd.extraNames];
  return {
    ...(commonName && { commonName }),
    // A member is the client of its peers, and of itself through its JSON gateway.
    usages: ["server", "client"],
    names: [...names, ...demanded.filter(Boolean)],
  };
}

/** Who goes by the subject or the names of another tool's certificate is not known, so its renewal keeps them. */
function asFound(profile: Profile, found: string | undefined, moreNames: readonly string[]): Profile {
  const certificate = parseCertificate(found);
  if (!certificate) return profile;
  const { commonName = "", organization } = subjectOf(certificate);
  const usages = (["server", "client"] as const).filter((usage) => allows(certificate, usage));
  return { ...profile, commonName, organization, usages, names: [...namesOf(certificate), ...moreNames] };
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
