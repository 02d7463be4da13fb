import { type SystemNeeds, systemQuestions } from "../engine/system-review.ts";
import { etcdQuestions, memberLayouts } from "../etcd/layout.ts";
import { storeQuestions } from "../etcd/store.ts";
import type { HostFacts } from "../host/facts.ts";
import type { Layout } from "../host/record.ts";
import type { Questions } from "../host/state.ts";
import { containerdQuestions } from "../kubernetes/containerd.ts";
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
    const ofEtcd = (facts: HostFacts): readonly Questions[] => {
      const known = [...members, ...(facts.record?.layout.members ?? [])];
      const containerd = spec.etcdContainer?.containerd;
      return [
        etcdQuestions(etcdCertDir, binDir, known),
        storeQuestions(facts, known),
        ...(containerd ? [containerdQuestions(containerd, facts)] : []),
      ];
    };
    const podman = spec.etcdContainer?.runtime === "podman" ? ["podman"] : [];
    const node = nodes.get(spec.name);
    if (!kubernetes || !node) {
      const needs = { commands: members.length > 0 ? ["tar", "gzip", ...podman] : [] };
      return { spec, layout: { binDir, etcdCertDir, members }, needs, questions: ofEtcd };
    }
    const ofNode = systemNeeds(kubernetes, node);
    const needs = { ...ofNode, commands: [...ofNode.commands, ...podman] };
    return {
      spec,
      layout: { binDir, etcdCertDir, members, node: nodeLayout(kubernetes, node, spec) },
      needs,
      questions: (facts) => [
        ...ofEtcd(facts),
        systemQuestions(needs),
        ...nodeQuestions(kubernetes, node, facts, binDir),
      ],
    };
  });
}
