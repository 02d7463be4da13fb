import { checkChanges } from "../../../src/cluster/changes.ts";
import { designHosts } from "../../../src/cluster/hosts.ts";
import { checkOneCluster, recordsOf, rememberedBy } from "../../../src/cluster/identity.ts";
import type { Observation } from "../../../src/cluster/observe.ts";
import { checkFit, firewallQuestions } from "../../../src/cluster/preflight/fit.ts";
import { refuseIfAny } from "../../../src/errors.ts";
import { reviewEtcd } from "../../../src/etcd/review.ts";
import { ansibleFacts } from "../../../src/host/ansible-facts.ts";
import { probeKubernetes } from "../../../src/kubernetes/observe.ts";
import { reviewKubernetes } from "../../../src/kubernetes/review.ts";
import type { ClusterSource } from "../../../src/spec/read.ts";
import { apiChannels } from "./api.ts";
import { memberHealth } from "./etcd.ts";
import type { World } from "./world.ts";

export function factsOf(world: World, source: ClusterSource) {
  return new Map(source.hosts.map(({ name }) => [name, world.host(name).facts()]));
}

export function examine(world: World, source: ClusterSource) {
  const facts = factsOf(world, source);
  const records = recordsOf(facts);
  refuseIfAny(checkOneCluster(records));
  const spec = source.resolve({
    facts: new Map([...facts].map(([host, own]) => [host, ansibleFacts(own)])),
    remembered: rememberedBy(records),
  });
  const hosts = designHosts(spec).map(({ questions, ...design }) => {
    const own = facts.get(design.spec.name);
    return { ...world.host(design.spec.name).answer(own, [...questions(own), firewallQuestions]), ...design };
  });
  return { spec, hosts, clusterId: [...records.values()][0]?.cluster.id ?? `founded-on-${hosts[0].name}` };
}

/** `observeCluster`, with the model in the place of SSH. */
export async function observe(world: World, source: ClusterSource, limit?: string): Promise<Observation> {
  const { spec, hosts, clusterId } = examine(world, source);
  refuseIfAny(checkChanges(spec, hosts));
  const now = Date.now();
  const etcd = reviewEtcd(spec, hosts, now);
  const kubernetes = spec.kubernetes && reviewKubernetes(spec, spec.kubernetes, hosts, now);
  refuseIfAny(checkFit(spec, hosts).filter(({ onlyWarns }) => !onlyWarns));

  const members = etcd.clusters.flatMap((cluster) => cluster.members);
  const health = new Map(members.map((one) => [one, memberHealth(world, world.host(one.host.name), one.layout.unit)]));
  return {
    spec,
    clusterId,
    hosts,
    chosen: new Set(limit ? source.match(limit) : hosts.map(({ name }) => name)),
    etcd: { review: etcd, health },
    kubernetes: kubernetes && { review: kubernetes, health: await probeKubernetes(kubernetes, apiChannels(world)) },
  };
}
