import type { SecretCopy } from "../../backup/secrets.ts";
import { notUnderstood, type Reader, type Recognised } from "../../engine/recognition.ts";
import type { Problem } from "../../errors.ts";
import { type RecognisedMember, recogniseMember } from "../../etcd/recognise.ts";
import type { Running } from "../../host/processes.ts";
import type { Layout } from "../../host/record.ts";
import { recogniseK3s } from "../../k3s/recognise.ts";
import { recogniseNode } from "../../kubernetes/recognise.ts";
import type { Distribution, Role } from "../../spec/cluster.ts";

/** All that is known of a host that another tool has set up. */
export interface Found {
  readonly layout: Layout;
  /** All that runs there, the cluster's or not. */
  readonly running: Running;
  readonly summaries: readonly string[];
  readonly members: readonly RecognisedMember[];
  readonly versions: { readonly kubernetes?: string; readonly k3s?: string };
  /** The CA of its Kubernetes or k3s. */
  readonly authority?: string;
  readonly etcdServers: readonly string[];
  readonly certificates: ReadonlyMap<string, string>;
  readonly secrets: readonly SecretCopy[];
  readonly problems: readonly Problem[];
}

export interface Listing {
  readonly distribution: Distribution;
  readonly roles: readonly Role[];
}

/** Undefined if nothing runs there that the inventory could mean. Pure. */
export function recogniseHost(reader: Reader, running: Running, listing: Listing, now: number): Found | undefined {
  const { distribution, roles } = listing;
  const isNode = distribution !== "etcd" && roles.some((role) => role !== "etcd");
  // What runs in k3s's unit is k3s's own.
  const processes = running.processes.filter(({ unit }) => !running.k3s.some((k3s) => k3s.unit === unit));
  const allK3s = isNode ? running.k3s.flatMap((unit) => recogniseK3s(reader, unit)) : [];
  const [k3s] = allK3s;
  const node = isNode && !k3s ? recogniseNode(reader, processes) : undefined;
  // On any other host an etcd is somebody's application.
  const mayHaveMember = roles.includes("etcd") || node?.layout.controlPlane;
  const members = processes
    .filter(({ program }) => mayHaveMember && !k3s && program === "etcd")
    .flatMap((process) => recogniseMember(reader, process, now));

  const parts: readonly Recognised[] = [...members, ...(node ? [node] : []), ...allK3s];
  if (parts.length === 0) return undefined;
  const layouts = members.flatMap(({ layout }) => layout ?? []);
  const isAmbiguous = allK3s.length > 1 || new Set(layouts.map(({ cluster }) => cluster)).size < layouts.length;
  const kind = k3s ? "k3s" : node && "kubernetes";
  const summaries = parts.map(({ summary }) => summary);
  const problems: readonly Problem[] = [
    ...(isAmbiguous ? [notUnderstood(reader, "two services run here that could be the cluster's")] : []),
    ...(kind && kind !== distribution ? [otherKind(reader.host, kind, distribution)] : []),
    ...parts.flatMap((part) => part.problems ?? []),
  ];
  return {
    layout: { binDir: "", etcdCertDir: "", members: layouts, node: node?.layout, k3s: k3s?.layout },
    running,
    summaries,
    members,
    versions: { kubernetes: node?.version, k3s: k3s?.version },
    authority: (node ?? k3s)?.authority,
    etcdServers: node?.etcdServers ?? [],
    // A member's name for a file beats that of the API server, which may use the same one.
    certificates: new Map(parts.toReversed().flatMap(({ certificates = [] }) => [...certificates])),
    secrets: parts
      .filter((part) => !members.some((one) => one === part && one.layout?.cluster === "events"))
      .flatMap(({ secrets = [] }) => secrets),
    problems: problems.map((problem) => ({ ...problem, details: summaries })),
  };
}

function otherKind(host: string, found: Distribution, described: Distribution): Problem {
  const cause = `it runs ${found}, and the inventory describes a ${described} cluster`;
  return { code: "wrong-cluster", host, cause, fix: "use the inventory that the cluster was built from" };
}

export function rolesOf({ members, node, k3s }: Layout): readonly Role[] {
  const isServer = node?.controlPlane || k3s?.role === "server";
  const roles = [members.length > 0 && "etcd", isServer ? "control-plane" : (node ?? k3s) && "worker"] as const;
  return roles.filter((role): role is Role => Boolean(role));
}
