import { designHosts } from "../../../src/cluster/hosts.ts";
import { firewallQuestions } from "../../../src/cluster/preflight/fit.ts";
import { ansibleFacts } from "../../../src/host/ansible-facts.ts";
import type { ClusterSource } from "../../../src/spec/read.ts";
import type { World } from "./world.ts";

export function factsOf(world: World, source: ClusterSource) {
  return new Map(source.hosts.map(({ name }) => [name, world.host(name).facts()]));
}

/** New hosts as preflight is given them. */
export function examine(world: World, source: ClusterSource) {
  const facts = factsOf(world, source);
  const spec = source.resolve({ facts: new Map([...facts].map(([host, own]) => [host, ansibleFacts(own)])) });
  const hosts = designHosts(spec).map(({ questions, ...design }) => {
    const own = facts.get(design.spec.name);
    return { ...world.host(design.spec.name).answer(own, [...questions(own), firewallQuestions]), ...design };
  });
  return { spec, hosts };
}
