import type { Intent } from "../engine/intent.ts";
import { type ObservedHost, witnessesOf } from "../engine/observed-host.ts";
import { authorityFiles, leafFiles, readPair } from "../engine/pair-files.ts";
import { successorFiles } from "../engine/rotation-files.ts";
import { type FileReview, reviewFiles, type WantedFile } from "../engine/wanted-files.ts";
import type { MemberLayout } from "../host/record.ts";
import type { Authority, AuthorityRequest } from "../pki/authority.ts";
import { hasExpired } from "../pki/bundle.ts";
import type { KeyPair } from "../pki/material.ts";
import { namesOf, parseCertificate } from "../pki/parse.ts";
import { holdingOf, settlePhase } from "../pki/rotation.ts";
import { settleRotating } from "../pki/succession.ts";
import { canonicalName, type LeafRequest, settleLeaf, whyUnusable } from "../pki/verdict.ts";
import type { EtcdSpec } from "../spec/cluster.ts";
import { leafRows } from "./certificate-table.ts";
import { formerMembers, lapsedTrust, pairPaths, rotationPaths, stagePath, unitNames } from "./layout.ts";
import { mayChangeAddress, userOf } from "./member-files.ts";
import { hasStore } from "./store.ts";

export interface EtcdCertificates {
  readonly authority: Authority;
  /** For each host that holds any. */
  readonly reviews: ReadonlyMap<string, FileReview>;
  /** A member that changes its address needs both in its certificate until it has restarted. These drop the old one. */
  readonly afterRestarts: ReadonlyMap<string, FileReview>;
  /** What kubekeel presents to each member: that host's own admin certificate. */
  readonly admins: ReadonlyMap<string, KeyPair>;
  /** The members' hosts whose own certificate, or CA, has expired. */
  readonly expired: readonly string[];
}

const shortestAuthorityDays = 3650;

export function reviewEtcdCertificates(
  etcd: EtcdSpec,
  hosts: readonly ObservedHost[],
  now: number,
  intent: Intent,
): EtcdCertificates {
  if (hosts.some(({ spec }) => spec.inherited?.etcd?.plaintext)) return withoutTls(hosts);
  const clients = new Set(etcd.clients);
  const authority = settleEtcdAuthority(etcd, hosts, now, intent);
  const reviews = new Map<string, FileReview>();
  const afterRestarts = new Map<string, FileReview>();
  const admins = new Map<string, KeyPair>();

  for (const host of hosts) {
    const { etcdCertDir, members } = host.layout;
    const holds = { members: members.length > 0, clients: clients.has(host.name) };
    if (!holds.members && !holds.clients) continue;

    const leaves = leafRows(etcd, host, holds.clients).flatMap(({ kind, paths, profile }) => {
      const request = { host: host.name, path: paths.certificate, authority, profile, found: readPair(host, paths) };
      const oldNames = namesStillInUse(host, request, now);
      const names = profile.names && [...profile.names, ...oldNames];
      const renew = intent.renew?.has(`etcd-${kind}`);
      const leaf = settleLeaf({ ...request, renew, profile: { ...profile, names } }, now);
      if (oldNames.length > 0) {
        const last = settleLeaf({ ...request, path: `the next ${request.path}` }, now);
        afterRestarts.set(host.name, reviewFiles(host, leafFiles(paths, last)));
      }
      if (paths.certificate === members[0]?.admin.certificate) admins.set(host.name, leaf);
      return leafFiles(paths, leaf);
    });
    const { certificate, key } = pairPaths(etcdCertDir, "ca");
    const readers = readersOn(host, authority, now);
    const trust = authorityFiles({ certificate, key: holds.members ? key : undefined }, authority, readers);
    const { certificates = [], keys = [] } = host.spec.inherited?.etcd?.authority ?? {};
    // After the key that it goes with.
    const copies = [
      ...keys.map((path) => ({ certificate, key: path })),
      ...certificates.map((path) => ({ certificate: path })),
    ]
      .flatMap((paths) => authorityFiles(paths, authority, readers))
      .filter(({ path }) => path !== certificate && path !== key);
    const next = successorFiles(authority, stagePath(etcdCertDir), pairPaths(etcdCertDir, "ca-next"));
    reviews.set(
      host.name,
      reviewFiles(
        host,
        [...(holds.members ? next.wanted : []), ...trust, ...readable(host, [...copies, ...leaves])],
        next.unwanted,
      ),
    );
  }
  const expired = hosts.filter(({ files, layout }) =>
    layout.members.some(({ authorityFile, server }) =>
      [authorityFile, server.certificate].some((path) => hasExpired(files.get(path), now)),
    ),
  );
  return { authority, reviews, afterRestarts, admins, expired: expired.map(({ name }) => name) };
}

function withoutTls(hosts: readonly ObservedHost[]): EtcdCertificates {
  const admins = new Map(hosts.map(({ name }) => [name, { certificate: "", key: "" }]));
  return {
    authority: { label: "no CA", certificate: "" },
    reviews: new Map(),
    afterRestarts: new Map(),
    admins,
    expired: [],
  };
}

/** For a member that does not run as root. */
function readable({ layout, spec }: ObservedHost, files: readonly WantedFile[]): readonly WantedFile[] {
  const [owner] = spec.etcdContainer ? [] : layout.members.flatMap((member) => userOf(member) ?? []);
  const keys = layout.members.flatMap(({ inherited }) => [inherited?.tls?.server.key, inherited?.tls?.peer.key]);
  return files.map((file) => (owner && keys.includes(file.path) ? { ...file, owner } : file));
}

/** What must restart on the host for a changed CA. */
function readersOn({ files, layout }: ObservedHost, { rotation, found }: Authority, now: number): readonly string[] {
  const { members, node, k3s } = layout;
  const lapsed = members.filter(({ authorityFile }) => hasExpired(files.get(authorityFile), now));
  // A k3s that has yet to start must owe nothing.
  const ofK3s = k3s?.role === "server" && (rotation || found) ? [k3s.unit] : [];
  const hasLapsed = hasExpired(files.get(pairPaths(layout.etcdCertDir, "ca").certificate), now);
  return [
    ...members.map(({ unit }) => unit),
    ...lapsed.map(({ unit }) => lapsedTrust(unit)),
    ...(node?.controlPlane ? ["kube-apiserver"] : []),
    ...ofK3s,
    ...(hasLapsed ? ofK3s.map(lapsedTrust) : []),
  ];
}

function namesStillInUse(
  host: ObservedHost,
  { profile, found, authority }: LeafRequest,
  now: number,
): readonly string[] {
  const wanted = profile.names?.map(canonicalName);
  if (!wanted || !host.layout.members.some((layout) => mayChangeAddress({ host, layout }))) return [];
  const certificate = whyUnusable(found, authority, now) ? undefined : parseCertificate(found.certificate);
  return certificate ? namesOf(certificate).filter((name) => !wanted.includes(canonicalName(name))) : [];
}

function hasOwnCopy({ files, layout }: ObservedHost): boolean {
  return files.has(pairPaths(layout.etcdCertDir, "ca").key);
}

/** They count until the key is in kubekeel's own place. */
function inheritedCopies({ name: host, spec, files }: ObservedHost): AuthorityRequest["copies"] {
  const { certificates = [], keys = [] } = spec.inherited?.etcd?.authority ?? {};
  const [certificate] = certificates.flatMap((path) => files.get(path) ?? []);
  return [{ host, certificate }, ...keys.map((path) => ({ host, key: files.get(path) }))];
}

function settleEtcdAuthority(etcd: EtcdSpec, hosts: readonly ObservedHost[], now: number, intent: Intent): Authority {
  const membersOn = (host: ObservedHost): readonly MemberLayout[] => [...host.layout.members, ...formerMembers(host)];
  const hasData = (host: ObservedHost): boolean => membersOn(host).some((one) => hasStore(host, one));
  const copiesOf = (name: string): AuthorityRequest["copies"] =>
    hosts.map((host) => ({ host: host.name, ...readPair(host, pairPaths(host.layout.etcdCertDir, name)) }));
  const holdings = hosts.map((host) => holdingOf(host, rotationPaths(host.layout.etcdCertDir)));
  const request = {
    label: "the etcd CA",
    commonName: "etcd-ca",
    days: Math.max(etcd.certificateDays, shortestAuthorityDays),
    copies: [...copiesOf("ca"), ...(hosts.some(hasOwnCopy) ? [] : hosts.flatMap(inheritedCopies))],
    leaves: hosts.flatMap((host) => {
      const [member] = membersOn(host);
      const value = member && host.files.get(member.server.certificate);
      return value ? [{ host: host.name, value }] : [];
    }),
    inUse: hosts.some(hasData) || witnessesOf(unitNames.main, hosts).length > 0,
    now,
  };
  return settleRotating(request, {
    phase: settlePhase(holdings, intent.phases?.get("etcd-ca")),
    isRetiring: intent.replace?.has("etcd-ca"),
    copies: copiesOf("ca-next"),
  });
}
