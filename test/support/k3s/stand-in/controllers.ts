// What k3s's controllers do to Nodes and members. Every server does it, and none minds that another was first.
import { encryptionFile } from "./certificates.ts";
import type { Etcd } from "./etcd-client.ts";
import { type Api, type ApiObject, tolerating } from "./https.ts";
import type { EmbeddedMember } from "./member.ts";
import { leases, setCondition } from "./node.ts";
import { forgetPassword } from "./node-passwords.ts";
import { log, repeat } from "./process.ts";
import { encryptionAnnotation } from "./rotations.ts";
import type { Server } from "./supervisor.ts";
import { sha256 } from "./token.ts";

/** k3s looks at its learners every 15 s. */
const tickMs = 1_000;
const nodeGraceMs = 50_000;

const etcdRole = "node-role.kubernetes.io/etcd";
const [memberName, memberAddress, removeMember, removedMember] = [
  "etcd.k3s.cattle.io/node-name",
  "etcd.k3s.cattle.io/node-address",
  "etcd.k3s.cattle.io/remove",
  "etcd.k3s.cattle.io/removed-node-name",
];

export function runControllers(server: Server, api: Api): void {
  const { member } = server;
  repeat("Failed to sync nodes", tickMs / 2, async () => {
    for (const node of await listNodes(api)) await syncNode(server, api, node).catch(tolerating(404, 409));
  });
  repeat("Failed to check node leases", 5 * tickMs, () => markSilentNodes(api));
  if (!member) return;
  const peers = new Map<string, Etcd>();
  repeat("Failed to manage learners", tickMs, () => asLeader(member, () => promoteLearners(member.client)));
  repeat("Failed to set etcd conditions", tickMs, () => asLeader(member, () => reportVoters(member, api, peers)));
}

async function listNodes(api: Api): Promise<ApiObject[]> {
  return (await api("GET", "/api/v1/nodes")).items;
}

async function syncNode({ machine, member, certificates }: Server, api: Api, { metadata }: ApiObject): Promise<void> {
  const { name, resourceVersion, deletionTimestamp, finalizers = [], labels = {}, annotations = {} } = metadata;
  const patch = (changes: object) =>
    api("PATCH", `/api/v1/nodes/${name}`, { metadata: { ...changes, resourceVersion } });
  const ownFinalizers = ["wrangler.cattle.io/node", ...(member ? ["wrangler.cattle.io/managed-etcd-controller"] : [])];
  const leave = async () => member && labels[etcdRole] && remove(member.client, annotations);

  if (deletionTimestamp) {
    await leave();
    await forgetPassword(api, name);
    return patch({ "$deleteFromPrimitiveList/finalizers": ownFinalizers });
  }
  if (annotations[removeMember] === "true" && !annotations[removedMember] && annotations[memberName]) {
    await leave();
    return patch({
      annotations: { [removedMember]: annotations[memberName], [memberName]: null, [memberAddress]: null },
    });
  }
  if (annotations[removedMember] && annotations[memberName] && annotations[removedMember] !== annotations[memberName]) {
    return patch({ annotations: { [removedMember]: null, [removeMember]: "false" } });
  }

  const isOwn = name === machine.name;
  const wanted = {
    labels: isOwn ? { "node-role.kubernetes.io/control-plane": "true", ...(member && { [etcdRole]: "true" }) } : {},
    annotations: {
      ...(isOwn && member && { [memberName]: member.name, [memberAddress]: machine.address }),
      ...(isOwn &&
        machine.settings.isOn("secrets-encryption") && {
          [encryptionAnnotation]: sha256(certificates.read(encryptionFile)),
        }),
    },
  };
  const has = (found: ApiObject, pairs: object) => Object.entries(pairs).every(([key, value]) => found[key] === value);
  const isHeld = ownFinalizers.every((finalizer) => finalizers.includes(finalizer));
  if (!isHeld || !has(labels, wanted.labels) || !has(annotations, wanted.annotations)) {
    await patch({ ...wanted, finalizers: ownFinalizers });
  }
}

/** Only a member with both the name and the address that the Node's annotations give. */
async function remove(etcd: Etcd, annotations: ApiObject): Promise<void> {
  const peerUrl = `https://${annotations[memberAddress]}:2380`;
  for (const { ID, name, peerURLs } of await etcd.members()) {
    if (name !== annotations[memberName] || !peerURLs.includes(peerUrl)) continue;
    log("info", `Removing name=${name} id=${ID} address=${annotations[memberAddress]} from etcd`);
    await etcd.call("Cluster/MemberRemove", { ID });
  }
}

async function markSilentNodes(api: Api): Promise<void> {
  const silent = (await api("GET", leases)).items.filter(
    ({ spec }: ApiObject) => Date.now() - Date.parse(spec.renewTime) > nodeGraceMs,
  );
  for (const node of silent.length > 0 ? await listNodes(api) : []) {
    if (!silent.some(({ metadata }: ApiObject) => metadata.name === node.metadata.name)) continue;
    await setCondition(api, node, "Ready", ["Unknown", "NodeStatusUnknown", "Kubelet stopped posting node status."]);
  }
}

async function asLeader({ client }: EmbeddedMember, work: () => Promise<void>): Promise<void> {
  const { header, leader } = await client.call("Maintenance/Status");
  if (header.memberId === leader) await work();
}

async function promoteLearners(etcd: Etcd): Promise<void> {
  for (const { ID, name, isLearner } of await etcd.members()) {
    if (!isLearner) continue;
    await etcd.call("Cluster/MemberPromote", { ID });
    log("info", `Promoted learner ${name}`);
  }
}

const standings = {
  voter: ["True", "MemberNotLearner", "Node is a voting member of the etcd cluster"],
  learner: ["False", "MemberIsLearner", "Node has not been promoted to voting member of the etcd cluster"],
  unhealthy: ["False", "Unhealthy", "Node is unhealthy"],
  stranger: ["False", "NotAMember", "Node is not a member of the etcd cluster"],
} as const;

async function reportVoters(own: EmbeddedMember, api: Api, peers: Map<string, Etcd>): Promise<void> {
  const members = await own.client.members();
  async function standingOf(name: string): Promise<keyof typeof standings> {
    const member = members.find((each) => each.name === name);
    if (!member) return "stranger";
    const peer = peers.get(name) ?? own.clientOf(member.clientURLs);
    peers.set(name, peer);
    if (!(await peer.call("Maintenance/Status").catch(() => false))) return "unhealthy";
    return member.isLearner ? "learner" : "voter";
  }
  for (const node of await listNodes(api)) {
    const { labels, annotations } = node.metadata;
    if (labels[etcdRole])
      await setCondition(api, node, "EtcdIsVoter", standings[await standingOf(annotations[memberName])]);
  }
}
