import { type SystemNeeds, systemQuestions } from "../engine/system-review.ts";
import { etcdQuestions, memberLayouts } from "../etcd/layout.ts";
import type { HostFacts } from "../host/facts.ts";
import type { Layout } from "../host/record.ts";
import type { Questions } from "../host/state.ts";
import { nodeLayout } from "../kubernetes/layout.ts";
import { nodeQuestions } from "../kubernetes/questions.ts";
import { systemNeeds } from "../kubernetes/system.ts";
import type { ClusterSpec, HostSpec } from "../spec/cluster.ts";

/** What the spec means for one host, across all that runs on it. */
export interface HostDesign {
  readonly spec: HostSpec;
  readonly layout: Layout;
  readonly needs: SystemNeeds;
  readonly questions: (facts: HostFacts) => readonly Questions[];
}

export function designHosts({ hosts, etcd, kubernetes }: ClusterSpec): readonly HostDesign[] {
  const nodes = new Map(kubernetes?.nodes.map((node) => [node.host, node]));
  return hosts.map((spec) => {
    const { binDir, etcdCertDir } = spec;
    const members = memberLayouts(etcd, spec);
    // Data where the record says it is counts too, or a changed path would make a full member look empty.
    const ofEtcd = ({ record }: HostFacts): Questions =>
      etcdQuestions(etcdCertDir, binDir, [...members, ...(record?.layout.members ?? [])]);
    const node = nodes.get(spec.name);
    if (!kubernetes || !node) {
      const needs = { commands: members.length > 0 ? ["tar", "gzip"] : [] };
      return { spec, layout: { binDir, etcdCertDir, members }, needs, questions: (facts) => [ofEtcd(facts)] };
    }
    const needs = systemNeeds(kubernetes, node);
    return {
      spec,
      layout: { binDir, etcdCertDir, members, node: nodeLayout(kubernetes, node, spec) },
      needs,
      questions: (facts) => [ofEtcd(facts), systemQuestions(needs), nodeQuestions(kubernetes, node, facts, binDir)],
    };
  });
}
