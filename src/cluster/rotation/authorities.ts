import { listHosts, type Problem } from "../../errors.ts";
import { rotationPaths as etcdRotationPaths, hasEtcdAuthority } from "../../etcd/layout.ts";
import { authorityNames, rotationPaths } from "../../kubernetes/authorities.ts";
import { type AuthorityName, authorityRows } from "../../kubernetes/certificate-table.ts";
import { paths as nodePaths } from "../../kubernetes/layout.ts";
import { networkWorkloads } from "../../kubernetes/plan/trust.ts";
import { isKnown, joined } from "../../pki/material.ts";
import { isSignedBy, parseCertificate } from "../../pki/parse.ts";
import type { Phase } from "../../pki/rotation.ts";
import type { ClusterSpec } from "../../spec/cluster.ts";
import type { Observation } from "../observe.ts";
import type { ClusterStep } from "../plan.ts";
import type { RotationSubject } from "./subject.ts";

/** The CAs that kubekeel itself keeps for this cluster. */
export function authoritySubjects(spec: ClusterSpec): readonly RotationSubject[] {
  const { kubernetes } = spec;
  return [
    ...(hasEtcdAuthority(spec) ? [etcdAuthority] : []),
    ...(kubernetes ? authorityNames.map(kubernetesAuthority) : []),
  ];
}

const etcdAuthority: RotationSubject = {
  name: "etcd-ca",
  label: "the etcd CA",
  holders: ({ hosts }) =>
    hosts
      .filter(({ layout }) => layout.members.length > 0)
      .map((host) => ({ host, paths: etcdRotationPaths(host.layout.etcdCertDir) })),
  dependents: ({ spec }) => spec.etcd.clients,
  obstacles: (phase, { etcd }) =>
    etcd.rosters
      .filter(({ strays }) => strays.length > 0 && (phase === "reissue" || phase === "drop"))
      .map(({ cluster, strays }) => ({
        code: "left-inventory",
        cause: `${cluster.unit} has members that the inventory lacks, and the ${phase} phase would cut them off: ${listHosts(strays.map(({ name }) => name))}`,
        fix: "list them again, or apply with --prune; then run the same command again",
      })),
  before: planCalico,
};

/** Calico's pods mount etcd's files one by one, and so never see a new one. They must have each phase before the next. */
function planCalico(phase: Phase, { etcd, kubernetes }: Observation): readonly ClusterStep[] {
  const { network } = kubernetes?.review.kubernetes ?? {};
  const api = kubernetes?.review.apiServers.map(({ endpoint }) => endpoint) ?? [];
  const usesEtcd = network?.plugin === "calico" && network.datastore === "etcd";
  if (!usesEtcd || !api[0] || phase === "prepare" || phase === "trust") return [];
  const authority = joined(phase, etcd.review.certificates.authority.certificate);
  return [
    {
      id: "roll-calico",
      host: api[0].host,
      service: "calico",
      summary: "replace Calico's pods",
      reason: "they read etcd's certificates only as they start",
      impact: "restart",
      clusterWide: true,
      actions: [{ type: "roll-readers", api, authority, paths: networkWorkloads(network) }],
    },
  ];
}

function kubernetesAuthority(name: AuthorityName): RotationSubject {
  const holders: RotationSubject["holders"] = ({ kubernetes }) =>
    kubernetes?.review.apiServers.map(({ node }) => ({
      host: node.observed,
      paths: rotationPaths(kubernetes.review.kubernetes.certDir, name),
    })) ?? [];
  const subject = { name, label: authorityRows[name].label, holders };
  if (name !== "ca") return subject;
  return {
    ...subject,
    dependents: ({ spec }) => spec.kubernetes?.nodes.map(({ host }) => host) ?? [],
    obstacles(phase, observation) {
      const entered = holders(observation).flatMap(({ host, paths }) => host.stats.get(paths.stage)?.modified ?? []);
      if (phase !== "drop") return [];
      return [...checkOutsideNodes(observation, Math.min(...entered) * 1000), ...checkServingCertificates(observation)];
    },
  };
}

/** A Node that kubekeel cannot reach has a certificate of the new CA only if it joined once that was signing. */
function checkOutsideNodes({ spec, kubernetes }: Observation, reissuedAt: number): readonly Problem[] {
  const listed = new Set(spec.kubernetes?.nodes.map(({ name }) => name));
  const older = [...(kubernetes?.health.objects?.nodes ?? [])]
    .filter(([name, { metadata }]) => !listed.has(name) && !(Date.parse(metadata.creationTimestamp ?? "") > reissuedAt))
    .map(([name]) => name);
  if (older.length === 0) return [];
  return [
    {
      code: "left-inventory",
      cause: `dropping the old CA would lock out the nodes that the inventory lacks: ${listHosts(older)}`,
      fix: "list them, replace them with new ones, or drain and delete them; then run the same command again",
    },
  ];
}

/** Only the operator can approve a new one, and the kubelet would not ask for months. */
function checkServingCertificates({ kubernetes }: Observation): readonly Problem[] {
  const { former } = kubernetes?.review.authorities.ca ?? {};
  const old = former && isKnown(former) ? parseCertificate(former) : undefined;
  const hosts = (kubernetes?.review.nodes ?? []).flatMap(({ host, kubeletConfig, observed }) => {
    const serving = parseCertificate(observed.files.get(nodePaths.kubeletServer));
    return kubeletConfig.serverTLSBootstrap && serving && old && isSignedBy(serving, old) ? [host] : [];
  });
  if (hosts.length === 0) return [];
  return [
    {
      code: "certificate-outgoing",
      cause: `dropping the old CA would break logs, exec and metrics: it signed the kubelet's serving certificate on ${listHosts(hosts)}`,
      fix: `on each, delete ${nodePaths.kubeletServer} and restart kubelet; approve the requests, then run the same command again`,
    },
  ];
}
