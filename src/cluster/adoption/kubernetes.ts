import { dirname } from "node:path/posix";
import { cannotAdopt, type Legacy } from "../../engine/legacy.ts";
import { type Reader, readInRounds } from "../../engine/recognition.ts";
import { KubekeelError, refuseIfAny } from "../../errors.ts";
import { KubernetesApi } from "../../kubernetes/client.ts";
import { commonControlPlane } from "../../kubernetes/inherit/bequeath.ts";
import { legacyOf, trialConfiguration } from "../../kubernetes/inherit/legacy.ts";
import { obstaclesOn } from "../../kubernetes/inherit/obstacles.ts";
import {
  type FoundCluster,
  type FoundNode,
  type FoundServer,
  inheritCluster,
} from "../../kubernetes/inherit/read-cluster.ts";
import { readControlPlane } from "../../kubernetes/inherit/read-control-plane.ts";
import { readKubelet } from "../../kubernetes/inherit/read-kubelet.ts";
import { planTakeover } from "../../kubernetes/inherit/steps.ts";
import { findObjects, findPrograms, renderManifests } from "../../kubernetes/inherit/survey.ts";
import { paths } from "../../kubernetes/layout.ts";
import { makeChoices } from "../../kubernetes/plan/plan.ts";
import type { Fleet } from "../fleet.ts";
import { adminAccess, apiEndpoints, type RecordedHost } from "../recorded.ts";
import type { Part } from "./part.ts";

export const kubernetesAdoption: Part = {
  async read({ fleet, hosts }) {
    if (!hosts.some(({ record }) => record.layout.node)) return new Map();
    const cluster = await findCluster(fleet, hosts);
    const inherited = inheritCluster(cluster);
    const obstacles = cluster.found.map((node) => obstaclesOn(cluster, inherited, node));
    if (obstacles.some(({ length }) => length > 0)) {
      return new Map(cluster.found.map(({ host }, index) => [host, { settings: {}, obstacles: obstacles[index] }]));
    }
    const legacies = await fleet.each(cluster.found, async (node): Promise<[string, Legacy]> => {
      const { host, own, programs } = node;
      const config = own && trialConfiguration(cluster, inherited, { ...node, own });
      const folder = dirname(programs.kubeadm?.path ?? "");
      const rendered = config
        ? await renderManifests(fleet.connectionTo(host), folder, config, { signal: fleet.signal })
        : undefined;
      return [host, legacyOf(cluster, inherited, node, rendered)];
    });
    const shared = commonControlPlane(
      legacies.flatMap(([host, { node }]) => (node?.controlPlane ? [{ host, node }] : [])),
    );
    return new Map(
      legacies.map(([host, { node, ...rest }]) => [
        host,
        { ...rest, node: node && { ...node, controlPlane: node.controlPlane ?? shared } },
      ]),
    );
  },
  // Each of a node's files is compared by what it says, so none needs a digest.
  files: () => [],
  steps({ spec: { versions, rollout }, kubernetes, chosen }) {
    if (!kubernetes) return [];
    const etcd = { certificates: new Map(), healthy: [] };
    return planTakeover(makeChoices({ ...kubernetes, versions, rollout, chosen, etcd, prune: false, leavers: [] }));
  },
};

async function findCluster(fleet: Fleet, hosts: readonly RecordedHost[]): Promise<FoundCluster> {
  const nodes = hosts.filter(({ record }) => record.layout.node);
  const { name: via = "" } = nodes.find(({ record }) => record.layout.node?.controlPlane) ?? nodes[0] ?? {};
  const access = adminAccess(hosts, Date.now());
  if (!access)
    throw new KubekeelError(cannotAdopt(via, `no host has a usable certificate in ${paths.configDir}/admin.conf`));
  const objects = await findObjects(new KubernetesApi(fleet.channels, apiEndpoints(hosts, access)));
  const { configuration } = objects;
  if (!configuration) {
    throw new KubekeelError(
      cannotAdopt(via, "the cluster lacks kubeadm's ConfigMaps kubeadm-config and kubelet-config"),
    );
  }

  const certDir = String(configuration.certificatesDir ?? paths.pki).replace(/\/$/, "");
  const found = (await fleet.each(nodes, (host) => findNode(fleet, host, certDir))).flat();
  refuseIfAny(
    nodes.flatMap(({ name }) =>
      found.some(({ host }) => host === name) ? [] : [cannotAdopt(name, "it runs an API server and no kubelet")],
    ),
  );
  const [first, ...others] = found.filter((node): node is FoundServer => node.own !== undefined);
  if (!first) throw new Error("an API server has answered");
  const members = hosts.flatMap(({ name: host, facts: { hostname }, record }) =>
    record.layout.members.map((member) => ({ ...member, host, hostname })),
  );
  const listed = fleet.source.describe().settings.find(({ name }) => name === "kube_network_plugin");
  return {
    ...objects,
    configuration,
    certDir,
    listedPlugin: listed?.value?.toString(),
    found,
    servers: [first, ...others],
    members,
  };
}

async function findNode(
  fleet: Fleet,
  { name: host, facts, record, found }: RecordedHost,
  certDir: string,
): Promise<readonly FoundNode[]> {
  const layout = record.layout.node;
  const process = found?.running.processes.find(({ program }) => program === "kubelet");
  if (!layout || !process) return [];
  const [connection, options] = [fleet.connectionTo(host), { signal: fleet.signal }];
  const read = (reader: Reader) => ({
    ...readKubelet(reader, process, certDir, layout.controlPlane),
    own: layout.controlPlane ? readControlPlane(reader, certDir) : undefined,
  });
  const { result } = await readInRounds(connection, facts, read, options);
  const roles = fleet.source.hosts.find(({ name }) => name === host)?.roles ?? [];
  const [controlPlane, worker] = [roles.includes("control-plane"), roles.includes("worker")];
  return [{ ...result, host, facts, layout, controlPlane, worker, programs: await findPrograms(connection, options) }];
}
