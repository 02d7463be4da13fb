import { idsOf, stepId } from "../../engine/step.ts";
import type { NetworkSpec } from "../../spec/cluster.ts";
import { authorityNames, owesReaders, readersOf } from "../authorities.ts";
import { networkDaemonSet } from "../network/packaged.ts";
import { daemonSetPath, dnsDeploymentPath, kubeProxyPath } from "../objects.ts";
import type { KubernetesStep, Planning } from "./situation.ts";

const publishedAs = { ca: "client-ca-file", "front-proxy-ca": "requestheader-client-ca-file" } as const;

const operators: Readonly<Record<string, string>> = { calico: "calico-kube-controllers", cilium: "cilium-operator" };

/** The API paths of the network plugin's workloads. */
export function networkWorkloads(network: NetworkSpec): readonly string[] {
  if (!("version" in network)) return [];
  const operator = operators[network.plugin];
  return [
    daemonSetPath(networkDaemonSet(network)),
    ...(operator ? [`/apis/apps/v1/namespaces/kube-system/deployments/${operator}`] : []),
  ];
}

export function addonWorkloads(network: NetworkSpec): readonly string[] {
  return [kubeProxyPath, ...networkWorkloads(network), dnsDeploymentPath];
}

/** Once the whole control plane runs with a changed CA, the pods learn of it. */
export function planTrust(planning: Planning, steps: readonly KubernetesStep[]): readonly KubernetesStep[] {
  const { review, admin, api, chosen } = planning;
  const { authorities, apiServers, kubernetes } = review;
  const changed = authorityNames.filter((name) => owesReaders(review, name));
  if (changed.length === 0 || !apiServers.every(({ node }) => chosen.has(node.host))) return [];

  const root = { api, authority: authorities.ca.certificate };
  const rolls = changed.includes("ca");
  const publication: KubernetesStep = {
    id: "publish-ca",
    host: admin.host,
    service: "cluster",
    summary: rolls ? "publish the CA, and replace the add-ons' pods" : "publish the front proxy's CA",
    reason: rolls ? "a pod reads the CA only as it starts" : "aggregated API servers go by it",
    impact: rolls ? "restart" : "none",
    clusterWide: true,
    after: idsOf(steps),
    actions: [
      ...changed.map(
        (name) =>
          ({
            type: "publish-client-ca",
            api,
            key: publishedAs[name],
            authority: authorities[name].certificate,
          }) as const,
      ),
      ...(rolls
        ? ([
            { type: "await-root-ca", ...root },
            { type: "roll-readers", ...root, paths: addonWorkloads(kubernetes.network) },
          ] as const)
        : []),
    ],
  };
  const notes = apiServers.map(
    ({ node: { host } }): KubernetesStep => ({
      id: stepId("published-ca", host),
      host,
      service: "record",
      summary: "note that the CA is published",
      reason: "until then, each run does it again",
      impact: "none",
      needs: [publication.id],
      actions: [{ type: "settle", services: changed.map(readersOf) }],
    }),
  );
  return [publication, ...notes];
}
