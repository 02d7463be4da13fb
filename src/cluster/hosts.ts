import { timerQuestions } from "../backup/timer/layout.ts";
import { type SystemNeeds, systemQuestions } from "../engine/system-review.ts";
import { etcdQuestions, inheritedTlsFiles, memberLayouts } from "../etcd/layout.ts";
import { storeQuestions } from "../etcd/store.ts";
import type { HostFacts } from "../host/facts.ts";
import type { Layout } from "../host/record.ts";
import type { Questions } from "../host/state.ts";
import { k3sLayout, k3sQuestions } from "../k3s/layout.ts";
import { containerdQuestions } from "../kubernetes/containerd.ts";
import { nodeLayout } from "../kubernetes/layout.ts";
import { nodeQuestions } from "../kubernetes/questions.ts";
import { systemNeeds } from "../kubernetes/system.ts";
import type { ClusterSpec, HostSpec } from "../spec/cluster.ts";
import type { K3sNodeSpec, K3sSpec } from "../spec/k3s.ts";
import { vipQuestions } from "./virtual-ip/layout.ts";

/** What the spec means for one host, across all that runs on it. */
export interface HostDesign {
  readonly spec: HostSpec;
  readonly layout: Layout;
  readonly needs: SystemNeeds;
  readonly questions: (facts: HostFacts) => readonly Questions[];
}

export function designHosts(spec: ClusterSpec): readonly HostDesign[] {
  const isScheduled = spec.backup?.intervalSeconds !== undefined;
  const { address = "", port = 0 } = spec.virtualIp ?? {};
  return designServices(spec).map((design) => {
    const mayHold = spec.virtualIp && design.spec.roles.includes("control-plane");
    const layout = mayHold ? { ...design.layout, virtualIp: { address, port } } : design.layout;
    return {
      ...design,
      layout,
      questions: (facts) => [
        ...design.questions(facts),
        ...timerQuestions(facts, layout, isScheduled),
        ...vipQuestions(facts, layout),
      ],
    };
  });
}

function designServices({ hosts, etcd, kubernetes, k3s }: ClusterSpec): readonly HostDesign[] {
  const nodes = new Map(kubernetes?.nodes.map((node) => [node.host, node]));
  const k3sNodes = new Map(k3s?.nodes.map((node) => [node.host, node]));
  return hosts.map((spec) => {
    const { binDir, etcdCertDir } = spec;
    const members = memberLayouts(etcd, spec);
    const etcdProgramDir = spec.inherited?.etcd?.programDir;
    const ofHost = { binDir, etcdCertDir, ...(etcdProgramDir && { etcdProgramDir }), members };
    const ofEtcd = (facts: HostFacts): readonly Questions[] => {
      const known = [...members, ...(facts.record?.layout.members ?? [])];
      const containerd = spec.etcdContainer?.containerd;
      return [
        etcdQuestions(etcdCertDir, binDir, known),
        storeQuestions(facts, known),
        { files: [...inheritedTlsFiles(spec.inherited?.etcd).keys()] },
        ...(containerd ? [containerdQuestions(containerd, facts)] : []),
      ];
    };
    const podman = spec.etcdContainer?.runtime === "podman" ? ["podman"] : [];
    const node = nodes.get(spec.name);
    if (!kubernetes || !node) {
      const needs = { commands: members.length > 0 ? ["tar", "gzip", ...podman] : [] };
      const design = { spec, layout: ofHost, needs, questions: ofEtcd };
      const k3sNode = k3sNodes.get(spec.name);
      return k3s && k3sNode ? withK3s(design, k3s, k3sNode) : design;
    }
    const ofNode = systemNeeds(kubernetes, node);
    const needs = { ...ofNode, commands: [...ofNode.commands, ...podman] };
    return {
      spec,
      layout: { ...ofHost, node: nodeLayout(kubernetes, node, spec) },
      needs,
      questions: (facts) => [
        ...ofEtcd(facts),
        systemQuestions(needs),
        ...nodeQuestions(kubernetes, node, facts, binDir),
      ],
    };
  });
}

/** k3s brings its own runtime and tools, and sets the kernel up itself. `tar` is for the snapshots of SQLite. */
function withK3s({ spec, layout, needs, questions }: HostDesign, k3s: K3sSpec, node: K3sNodeSpec): HostDesign {
  const hasSqlite = node.role === "server" && k3s.datastore.kind === "sqlite";
  return {
    spec,
    layout: { ...layout, k3s: k3sLayout(k3s, node, spec) },
    needs: { commands: [...new Set([...needs.commands, ...(hasSqlite ? ["tar"] : [])])] },
    questions: (facts) => [...questions(facts), ...k3sQuestions(k3s, node, facts)],
  };
}
