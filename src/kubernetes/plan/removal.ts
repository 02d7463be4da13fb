import { idsOf, placeAfter, stepId } from "../../engine/step.ts";
import { settling } from "../../engine/unit-review.ts";
import { reviewFiles } from "../../engine/wanted-files.ts";
import { KubekeelError, listHosts } from "../../errors.ts";
import type { OnHost } from "../actions/retirement.ts";
import { balancerPod } from "../balancer.ts";
import { bridgeFiles, bridgeUnit, routingScriptPath } from "../network/bridge.ts";
import { nodeFilesOn } from "../node-files.ts";
import { hasApiServer } from "../review.ts";
import { planRoomForPods } from "./ready.ts";
import { ids, type KubernetesSituation, type KubernetesStep, type NodeLeaver, type Planning } from "./situation.ts";
import { drainIdOf, findStrays, planDepartures, type Strays } from "./strays.ts";

export function straysOf({
  review,
  health,
  leavers,
}: Pick<KubernetesSituation, "review" | "health" | "leavers">): Strays {
  return findStrays({
    found: health.objects?.nodes,
    listed: review.kubernetes.nodes,
    leavers: leavers.map(({ host, node }) => ({ host: host.name, name: node.name })),
  });
}

/**
 * Nodes leave when all else is done: by then their replacements run, and no client depends on them. Each is drained,
 * stopped if its host answers, taken out of the routes, and only then deleted.
 */
export function planRemovals(planning: Planning, steps: readonly KubernetesStep[]): readonly KubernetesStep[] {
  const { admin, bridge, leaving, leavers, prune } = planning;
  const room = leaving.length > 0 ? planRoomForPods(planning, steps) : [];
  const after = idsOf([...steps, ...room]);
  const drained = leaving.map(drainIdOf);
  const retirements = (prune ? leavers : []).map((leaver) =>
    placeAfter(planRetirement(planning, leaver, steps), after),
  );
  const unrouting = planUnrouting(planning).map((step) => placeAfter(step, [...drained, ...idsOf(retirements)]));
  const departures = planDepartures(
    {
      ...planning,
      via: admin.host,
      after,
      beforeDeletion: ({ host }) => [
        ...idsOf(unrouting),
        ...leavers.flatMap((one) => (one.host.name === host ? [retirementId(host), one.lastStep] : [])),
      ],
    },
    leaving,
  );
  // While it is drained, a node's pods talk to those that have moved to new nodes.
  const add = bridge?.added ?? [];
  const connected = departures.map((step) =>
    add.length > 0 && !step.clusterWide
      ? { ...step, actions: [{ type: "change-routes", add, drop: [] } as const, ...step.actions] }
      : step,
  );
  return [...room, ...connected, ...retirements, ...unrouting];
}

export function retirementId(host: string): string {
  return stepId("retire-node", host);
}

function planRetirement(planning: Planning, leaver: NodeLeaver, steps: readonly KubernetesStep[]): KubernetesStep {
  const { host, node } = leaver;
  const place = { host: host.name, node: node.name, binDir: node.runtimeDir ?? host.facts.record?.layout.binDir ?? "" };
  const { needs = [], actions = [] } = node.controlPlane ? leavingControlPlane(planning, place, steps) : {};
  return {
    id: retirementId(host.name),
    host: host.name,
    service: "kubelet",
    summary: "stop all pods, unmount their volumes, and delete the node's state and keys",
    reason: "it is no longer a node in the inventory",
    impact: "destructive",
    needs: [stepId("drain", host.name), ...needs],
    actions: [
      ...actions,
      { type: "remove-node", node },
      { type: "release-files", paths: nodeFilesOn(host, node, planning.etcd.certificates.has(host.name)) },
    ],
  };
}

/** Stopping an API server for good: every client has been pointed at the others, and those are ready. */
export function leavingControlPlane(
  { review, api }: Planning,
  { host, ...onHost }: OnHost & { readonly host: string },
  steps: readonly KubernetesStep[],
): Required<Pick<KubernetesStep, "needs" | "actions">> {
  const { kubernetes, absent, apiServers } = review;
  const { endpoint } = kubernetes.inherited ?? {};
  if (endpoint?.owner === host && kubernetes.outsideBalancer?.name === endpoint.host) {
    throw new KubekeelError({
      code: "change-unsupported",
      host,
      cause: `the nodes reach the API at ${endpoint.host}:${endpoint.port}, which led to this host alone when the cluster was adopted`,
      fix: "first set loadbalancer_apiserver to an address that outlives it, and apply",
    });
  }
  const knowsAnother = kubernetes.localBalancer && apiServers.some(({ node }) => hasApiServer(node));
  if (absent.length > 0 && !kubernetes.outsideBalancer && !knowsAnother) {
    throw new KubekeelError({
      code: "host-unreachable",
      host,
      cause: `its API server may be the only one that is known to ${listHosts(absent.map((node) => node.host))}, which did not answer`,
      fix: "bring those back or take them out of the inventory too",
    });
  }
  const redirects = ({ service, id }: KubernetesStep): boolean =>
    service === balancerPod ||
    id.startsWith(ids.start("control-plane", "")) ||
    (service === "kubelet" && !kubernetes.localBalancer);
  const checks = api
    .slice(0, 1)
    .map((server) => ({ type: "check-api-servers", server: { ...server, host }, others: api }) as const);
  return { needs: idsOf(steps.filter(redirects)), actions: [...checks, { type: "stop-control-plane", ...onHost }] };
}

function planUnrouting({ review, bridge }: Planning): readonly KubernetesStep[] {
  const { ending } = bridge ?? {};
  if (!bridge || !ending) return [];
  return review.nodes.flatMap(({ host, name, observed }): readonly KubernetesStep[] => {
    // As it will be once its `network` step has run.
    const routed = { ...observed, files: new Map([[routingScriptPath, bridge.script]]) };
    const script = bridgeFiles(bridge.subnets.get(name) ?? "", ending.script).filter(
      ({ path }) => path === routingScriptPath,
    );
    const { changes, actions } = reviewFiles(routed, script);
    return [
      {
        id: stepId("unroute", host),
        host,
        service: "network",
        summary: `stop routing ${listHosts(ending.subnets)}`,
        reason: "its node is removed",
        impact: "none",
        needs: [ids.network(host)],
        changes,
        actions: [
          { type: "change-routes", add: [], drop: ending.subnets },
          ...actions,
          { type: "restart-unit", unit: bridgeUnit },
          ...settling<never>(bridgeUnit),
        ],
      },
    ];
  });
}
