import { chooseVersions } from "../../../artifacts/versions.ts";
import type { Variables } from "../../../inventory/types.ts";
import type { ClusterSpec, EtcdSpec, HostSpec } from "../../cluster.ts";
import type { Layout } from "../../dialects/layout.ts";
import type { K3sSpec } from "../../k3s.ts";
import type { SettingsReader } from "../../reader.ts";
import { k3sDownloads } from "../../settings/k3s.ts";
import { buildTransfers, clusterName, readRewrites, remember } from "../cluster.ts";
import type { Context } from "../context.ts";
import { buildEtcd } from "../etcd.ts";
import { buildHosts, readAddresses } from "../hosts.ts";
import { buildRollout } from "../rollout.ts";
import { readVersions, versionsInUse } from "../versions.ts";
import { buildVirtualIp } from "../virtual-ip.ts";
import { agreeOn } from "./agreement.ts";
import { buildDatastore } from "./datastore.ts";
import { buildEndpoint, namesOfServers } from "./endpoint.ts";
import { isAdopting, leftUnsaid } from "./inherited.ts";
import { buildManifests } from "./manifests.ts";
import { askedAddress, askedOf, buildNodes, installDirOf } from "./nodes.ts";
import { NodeOptions } from "./options.ts";
import { readAirgap, readRelease } from "./release.ts";
import { buildSubnets } from "./subnets.ts";
import { buildTokens } from "./tokens.ts";

const noEtcd: EtcdSpec = { clusters: [], clients: [], extraNames: [], certificateDays: 0 };

/** As `buildCluster`. `found` is the release that the channel leads to, where one had to be looked up. */
export function buildK3sCluster(
  read: SettingsReader,
  given: Layout,
  facts: ReadonlyMap<string, Variables>,
  ownedBefore: readonly string[] = [],
  found?: string,
): Omit<ClusterSpec, "lacks" | "warnings"> {
  // Embedded members are k3s's own affair.
  const layout = given.ownEtcd ? given : { ...given, members: [] };
  const name = clusterName(read, layout);
  const release = readRelease(read, found);
  const ofEtcd = layout.ownEtcd ? readVersions(read, false) : chooseVersions({});
  const versions = { ...ofEtcd, kubernetes: release.version.replace(/[-+].*/, "") || ofEtcd.kubernetes };

  const options = read.source.audiences.nodes.map((host) => {
    const role = layout.controlPlane.includes(host) ? "server" : "agent";
    if (read.get("k3s_control_node", host) === (role === "agent")) {
      const cause = `k3s_control_node contradicts the host's place in the inventory, which makes it ${role === "agent" ? "an agent" : "a server"}`;
      read.refuse(["k3s_control_node"], { host, cause, fix: "change one of the two" });
    }
    return new NodeOptions(read, host, role);
  });
  const asked = new Map(options.map((node) => [node.host, askedAddress(node, facts.get(node.host))]));
  const context = { read, layout, versions, facts, addresses: readAddresses(read, facts, asked) };
  const etcd = layout.ownEtcd ? buildEtcd(context, undefined) : noEtcd;
  const hosts = buildHosts(context, etcd, undefined).map((host) =>
    asked.has(host.name) ? { ...host, binDir: installDirOf(read, host.name) } : host,
  );

  const servers = options.filter(({ role }) => role === "server");
  const agents = options.filter(({ role }) => role === "agent");
  const shared = agreeOn(servers);
  const endpoint = buildEndpoint(context, options, shared);
  const nodes = buildNodes(context, options, new Map(hosts.map((host) => [host.name, host])), endpoint);
  const [firstHost = ""] = [...layout.controlPlane, ...read.source.audiences.all];
  const { airgap, rewrites } = readAirgap(read, firstHost, release.version);
  const k3s: K3sSpec = {
    version: release.version,
    nodes,
    ...buildTokens(servers, agents),
    ...endpoint,
    datastore: buildDatastore(context, servers, shared),
    ...buildSubnets(context, options, shared),
    dnsDomain: String(shared["cluster-domain"]),
    flannelOff: shared["flannel-backend"] === "none",
    manifests: buildManifests(read, nodes.find(({ primary }) => primary)?.host ?? firstHost),
    airgap,
  };

  const inUse = { ...(layout.ownEtcd ? versionsInUse(read, versions, false) : {}), ...release.remembered };
  return {
    name,
    distribution: "k3s",
    hosts: read.source.inherited?.size ? withInheritances(context, options, hosts) : hosts,
    versions,
    etcd,
    k3s,
    virtualIp: buildVirtualIp(context, { ...k3s, port: k3s.httpsPort }),
    rollout: buildRollout(read),
    waivedChecks: read.get("kubeadm_ignore_preflight_errors") ?? [],
    downloadRewrites: { ...readRewrites(read), ...readRewrites(read, k3sDownloads), ...rewrites },
    transfers: buildTransfers(read),
    remembered: remember(read, inUse, ownedBefore),
  };
}

/** Leaves each host's record what the inventory does not say. */
function withInheritances(context: Context, nodes: readonly NodeOptions[], hosts: readonly HostSpec[]): HostSpec[] {
  const { read } = context;
  const ofServers = namesOfServers(context, nodes);
  const byHost = new Map(nodes.map((node) => [node.host, node]));
  return hosts.map((host) => {
    const node = byHost.get(host.name);
    if (!host.inherited || !node?.inherited) return host;
    const left = leftUnsaid(node.inherited, askedOf(read, node, host), isAdopting(read));
    // A server's address would pass for a fixed one once that server has left.
    const registration = ofServers.has(left.registration?.address ?? "") ? undefined : left.registration;
    return { ...host, inherited: { ...host.inherited, k3s: { ...left, registration } } };
  });
}
