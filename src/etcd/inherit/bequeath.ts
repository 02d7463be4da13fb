import type { HostRecord } from "../../host/record.ts";
import { tally } from "../../pki/election.ts";
import type { EtcdInheritance, InheritedMember } from "../../spec/inheritance/etcd.ts";
import type { Member } from "../../spec/topology.ts";

const pairName = /(\/(?:member|admin|node)-)[^/"]+?((?:-key)?\.pem")/g;

/** What the host has inherited itself, and for a role that is new to it, what most of its peers have. */
export function bequeathEtcd(host: Member, records: ReadonlyMap<string, HostRecord>): EtcdInheritance | undefined {
  const peers = new Map(
    [...records].flatMap(([name, { inherited }]) => (inherited?.etcd ? [[name, inherited.etcd] as const] : [])),
  );
  const own = peers.get(host.name);
  const isNewMember = host.roles.includes("etcd") && !own?.members.main;
  const isNewClient = host.roles.includes("control-plane") && !own?.client;
  const copy = <T>(pick: (peer: EtcdInheritance) => T | undefined): T | undefined => commonest(host.name, peers, pick);
  const plaintext = [...peers.values()].find((peer) => peer.plaintext)?.plaintext;
  if (!isNewMember && !isNewClient) return own ?? (plaintext && { plaintext, members: {} });

  const isStacked = [...records.values()].some(
    ({ inherited, layout }) => inherited?.etcd?.members.main?.pod && layout.node,
  );
  const member = (cluster: "main" | "events"): InheritedMember | undefined => {
    const all = [...peers.values()].flatMap(({ members }) => members[cluster] ?? []);
    const place = copy(({ members }) => members[cluster] && placeLike(members[cluster], isStacked));
    const names = [...new Set(all.flatMap(({ environment }) => Object.keys(environment)))];
    // But for its certificates, a file or an address that a peer names is that peer's own.
    const shared = names.flatMap((name) => {
      const value = copy(({ members }) => members[cluster]?.environment[name]) ?? "";
      const isPortable = /_(CA|CERT|KEY)_FILE$/.test(name) || !/(^|[,=:])\//.test(value);
      return isPortable && all.every(({ environment }) => name in environment) ? [[name, value]] : [];
    });
    return place && { ...place, environment: Object.fromEntries(shared) };
  };
  const members = isNewMember ? { main: member("main"), events: member("events") } : (own?.members ?? {});
  const client = isNewClient ? copy((peer) => peer.client) : own?.client;
  const { ETCD_TRUSTED_CA_FILE: ofClients, ETCD_PEER_TRUSTED_CA_FILE: ofPeers } = members.main?.environment ?? {};
  const certificates = [...(own?.authority?.certificates ?? []), ofClients, ofPeers, client?.authorityFile];
  const keys = (isNewMember ? copy((peer) => peer.members.main && peer.authority?.keys) : own?.authority?.keys) ?? [];
  return JSON.parse(
    JSON.stringify({
      ...own,
      ...(isNewMember && { programDir: copy((peer) => peer.programDir), image: copy((peer) => peer.image) }),
      plaintext,
      authority: { certificates: [...new Set(certificates.filter(Boolean))], keys },
      client,
      members,
    }),
  );
}

/** A host of etcd alone gets no kubelet from kubekeel, and so no pod. A pod's probes find the new member on loopback. */
function placeLike({ origin, pod, ...rest }: InheritedMember, isStacked: boolean): InheritedMember {
  const probing = (text: string): string => text.replaceAll(`"host":"${origin?.address}"`, '"host":"127.0.0.1"');
  return { ...rest, environment: {}, ...(pod && isStacked && { pod: JSON.parse(probing(JSON.stringify(pod))) }) };
}

/** Kubespray names a host's files after it, so a peer's name in one of those becomes this host's. */
function commonest<T>(
  host: string,
  peers: ReadonlyMap<string, EtcdInheritance>,
  pick: (peer: EtcdInheritance) => T | undefined,
): T | undefined {
  const votes = [...peers].flatMap(([peer, inherited]) => {
    const text = JSON.stringify(pick(inherited));
    const rename = (_: string, kind: string, ending: string): string =>
      kind + JSON.stringify(host).slice(1, -1) + ending;
    return text === undefined ? [] : [{ host: peer, value: text.replace(pairName, rename) }];
  });
  const [winner] = tally(votes);
  return winner && JSON.parse(winner.value);
}
