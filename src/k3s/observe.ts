import { setTimeout as pause } from "node:timers/promises";
import type { Channels, Endpoint } from "../engine/channels.ts";
import { probeMember } from "../etcd/health.ts";
import type { Roster, Seat } from "../etcd/membership/roster.ts";
import { probeCluster } from "../etcd/observe.ts";
import { type ApiHealth, KubernetesApi, probeApiServer } from "../kubernetes/client.ts";
import type { NodeObject } from "../kubernetes/objects.ts";
import { readNodes } from "../kubernetes/observe.ts";
import { foundJoinUrl, registrationUrl } from "./join-url.ts";
import { k3sPart, serverUrl } from "./layout.ts";
import { isStopped } from "./node.ts";
import type { K3sReview, Server } from "./review.ts";

export interface K3sHealth {
  /** By host, of the holders that run. */
  readonly apiServers: ReadonlyMap<string, ApiHealth>;
  /** Absent when no server is ready: unknown, which is not the same as empty. */
  readonly nodes?: ReadonlyMap<string, NodeObject>;
  /** Of the embedded etcd, if that is the cluster's store. */
  readonly roster?: Roster;
  /** Whether the inventory's fixed address leads to this cluster. It is asked only if some host needs an address. */
  readonly registrationAnswers?: boolean;
}

/** A virtual IP that nobody holds yet answers nothing, not even a refusal. */
const registrationPatienceMs = 1_500;

export async function probeK3s(review: K3sReview, channels: Channels): Promise<K3sHealth> {
  const [api, roster] = await Promise.all([
    probeApi(review, channels),
    review.store === "etcd" ? probeEmbeddedEtcd(review, channels) : undefined,
  ]);
  return { ...api, roster };
}

async function probeApi(review: K3sReview, channels: Channels): Promise<K3sHealth> {
  const running = review.holders.filter((server) => !isStopped(server));
  const probes = running.map(async ({ host, api }) => [host, await probeApiServer(channels, api)] as const);
  const apiServers = new Map(await Promise.all(probes));
  const ready = running.filter(({ host }) => !apiServers.get(host)?.fault);
  if (!ready[0]) return { apiServers };
  const api = new KubernetesApi(
    channels,
    ready.map((server) => server.api),
  );
  const [nodes, registrationAnswers] = await Promise.all([
    readNodes(api),
    probeRegistration(review, ready[0], channels),
  ]);
  return { apiServers, nodes, registrationAnswers };
}

async function probeRegistration(review: K3sReview, { api }: Server, channels: Channels): Promise<boolean> {
  const { k3s, servers, agents, store } = review;
  const usable = [registrationUrl(k3s), ...servers.map(({ layout }) => serverUrl(layout))];
  const joiners = [...(store === "etcd" && servers.length > 1 ? servers : []), ...agents];
  const isSettled = joiners.every((node) => !isStopped(node) && usable.includes(foundJoinUrl(node)));
  return k3s.registration !== undefined && !isSettled && leadsToCluster(k3s.registration, api, channels);
}

/** Whether a ready API with the cluster's certificate answers at the address, when the server's host dials it. */
export function leadsToCluster(
  place: Pick<Endpoint, "address" | "port">,
  server: Endpoint,
  channels: Channels,
): Promise<boolean> {
  const answers = probeApiServer(channels, { ...server, ...place }).then(
    ({ fault }) => !fault,
    () => false,
  );
  return Promise.race([answers, pause(registrationPatienceMs, false, { ref: false })]);
}

/** k3s adds and promotes its members itself, so a learner keeps its place: it may be a voter at any moment. */
async function probeEmbeddedEtcd(
  { servers, holders, founder, witnesses }: K3sReview,
  channels: Channels,
): Promise<Roster> {
  const cluster = {
    name: "main",
    unit: k3sPart,
    witnesses,
    members: servers.map(({ member }) => member),
    formers: [],
  } as const;
  // The member runs long before its unit is ready. Its port speaks only gRPC, and may reset any other request.
  const running = holders.filter((server) => server.store === "etcd" && !isStopped(server));
  const drawn = await probeCluster(cluster, channels, async (member) =>
    running.some((server) => server.member === member) ? probeMember(channels, member.endpoint) : undefined,
  );

  const isSeated = ({ member, entry }: Seat): boolean =>
    [...holders, founder].some((server) => server?.member === member) && (!drawn.hasQuorum || entry !== undefined);
  const seats = [...drawn.seated, ...drawn.joiners]
    .map((seat) => ({ ...seat, peer: { ...seat.peer, isNew: !isSeated(seat) } }))
    .sort((a, b) => cluster.members.indexOf(a.member) - cluster.members.indexOf(b.member));
  const all = [...seats, ...drawn.strays].flatMap(({ peer }) => peer ?? []);
  return {
    ...drawn,
    seated: seats.filter(isSeated),
    joiners: seats.filter((seat) => !isSeated(seat)),
    peers: { ...drawn.peers, all },
  };
}
