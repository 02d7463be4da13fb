import type { Endpoint } from "../engine/channels.ts";
import type { Intent } from "../engine/intent.ts";
import { type ObservedHost, witnessesOf } from "../engine/observed-host.ts";
import { refuseIfAny } from "../errors.ts";
import type { Member } from "../etcd/review.ts";
import { marks } from "../host/record.ts";
import { parseCertificate } from "../pki/parse.ts";
import { isDueForRenewal } from "../pki/verdict.ts";
import type { K3sSpec } from "../spec/k3s.ts";
import { comingCredentials, endpointOf, findCredentials } from "./access.ts";
import { embeddedMember, k3sPart } from "./layout.ts";
import { isSetUp, type K3sNode, k3sNodesOf, type Store } from "./node.ts";
import { type K3sRotation, rotationOn } from "./rotation/state.ts";
import { checkDisks } from "./safety.ts";
import { settleTokens, type Tokens } from "./tokens.ts";

/** What the hosts' disks say about k3s, before any server is asked. */
export interface K3sReview {
  readonly k3s: K3sSpec;
  readonly servers: readonly Server[];
  readonly agents: readonly K3sNode[];
  /** What the cluster is to run on. Once on etcd, it stays there however few servers are left. */
  readonly store: Store;
  /** The servers that have the cluster's state. */
  readonly holders: readonly Server[];
  /** The server that starts a cluster which has no holder. */
  readonly founder?: Server;
  /** The hosts which remember that it has run. */
  readonly witnesses: readonly string[];
  readonly tokens: Tokens;
  /** The hosts whose certificates k3s must renew, which it does when it starts. */
  readonly renewals: ReadonlyMap<string, "due" | "expired">;
  /** Whether a command asks for all certificates to be issued anew. */
  readonly renewsAll: boolean;
  readonly rotation?: K3sRotation;
  /** Whether a command needs every adopted node to be on kubekeel's files. */
  readonly rewritesAll?: boolean;
}

export interface Server extends K3sNode {
  readonly api: Endpoint;
  /** Its embedded etcd, if that is the cluster's store. */
  readonly member: Member;
}

export function reviewK3s(k3s: K3sSpec, hosts: readonly ObservedHost[], now: number, intent: Intent = {}): K3sReview {
  const nodes = k3sNodesOf(k3s, hosts);
  const witnesses = witnessesOf(k3sPart, hosts);
  refuseIfAny(checkDisks(nodes, witnesses));

  const candidates = nodes.filter(({ role }) => role === "server");
  const hasEtcd = candidates.some(({ store }) => store === "etcd");
  const holds = ({ store }: K3sNode): boolean => (hasEtcd ? store === "etcd" : store !== undefined);
  const holders = candidates.filter(holds);
  const first = holders[0] ?? chooseFounder(candidates);

  // One server's credentials serve for all, so a server that has become another cluster is never taken for healthy.
  const toApi = findCredentials(holders, "api", now) ?? comingCredentials(first, "api");
  const toEtcd = findCredentials(holders, "etcd", now) ?? comingCredentials(first, "etcd");
  const servers = candidates.map((node) => ({
    ...node,
    api: endpointOf(node, "api", toApi),
    member: {
      host: node.observed,
      layout: embeddedMember(node.observed, node.layout),
      tuning: {},
      hasData: node.store === "etcd",
      // A restore or recovery leaves one voter. The servers that it has emptied are not lost ones.
      wasSetUp: isSetUp(node) && (node.store === "etcd" || !node.observed.facts.marks.has(marks.reviving)),
      endpoint: endpointOf(node, "etcd", toEtcd),
    },
  }));
  const rotation = rotationOn(candidates.map(({ observed }) => observed));
  const embedded = hasEtcd || k3s.datastore.kind === "embedded-etcd" ? "etcd" : "sqlite";
  return {
    k3s,
    servers,
    agents: nodes.filter(({ role }) => role === "agent"),
    store: first.layout.datastore === "embedded" ? embedded : "external",
    holders: servers.filter(holds),
    founder: holders.length > 0 ? undefined : servers.find(({ host }) => host === first.host),
    witnesses,
    tokens: settleTokens({
      k3s,
      nodes,
      holders,
      first,
      hasRun: witnesses.length > 0,
      rotation,
      replace: intent.replace,
    }),
    renewsAll: intent.renew?.has(k3sPart) ?? false,
    rotation,
    renewals: new Map(nodes.flatMap((node) => renewalOn(node, now))),
  };
}

/** One that an earlier run has begun to start may have data at any moment, so it stays the choice. */
function chooseFounder(servers: readonly K3sNode[]): K3sNode {
  const founder = servers.find(isSetUp) ?? servers.find(({ primary }) => primary) ?? servers[0];
  if (!founder) throw new Error("a k3s cluster has a server");
  return founder;
}

function renewalOn({ host, role, observed, paths }: K3sNode, now: number): readonly [string, "due" | "expired"][] {
  const path = role === "server" ? paths.api.certificate : paths.kubeletCertificate;
  const certificate = parseCertificate(observed.files.get(path));
  if (!certificate || !isDueForRenewal(certificate, now)) return [];
  return [[host, Date.parse(certificate.validTo) <= now ? "expired" : "due"]];
}
