import { limitSteps, orderSteps } from "../../engine/graph.ts";
import { idsOf, placeAfter, stepId } from "../../engine/step.ts";
import { inTurns } from "../../engine/turns.ts";
import { whileDrained } from "../../kubernetes/plan/drain.ts";
import type { RolloutSpec } from "../../spec/cluster.ts";
import type { NodeInService, RestartPart, RestartStep, Service } from "./parts.ts";

export interface RestartRequest {
  readonly chosen: ReadonlySet<string>;
  readonly reboot: boolean;
  readonly rollout: RolloutSpec;
}

const reason = "it was asked for";

/** Servers one at a time and the leader last, then the workers in batches. */
export function planTurns(parts: readonly RestartPart[], request: RestartRequest): readonly RestartStep[] {
  const { chosen, reboot, rollout } = request;
  const byHost = new Map<string, readonly Service[]>();
  for (const service of parts.flatMap(({ services }) => services).filter(({ host }) => chosen.has(host))) {
    byHost.set(service.host, [...(byHost.get(service.host) ?? []), service]);
  }
  if (byHost.size === 0) return [];

  const nodes = new Map(parts.flatMap((part) => part.nodes ?? []).map((node) => [node.host, node]));
  const turns = [...byHost]
    .sort(([a, ofA], [b, ofB]) => seniorityOf(ofA) - seniorityOf(ofB) || (a < b ? -1 : 1))
    .map(([host, services]) => {
      const work = reboot ? planReboot(host, services) : services.map(planService);
      const node = nodes.get(host);
      const chain = node ? planNode(node, request, work) : work;
      return { isServer: services.some(({ isServer }) => isServer), chain };
    });
  const controlPlane = turns.filter(({ isServer }) => isServer).map(({ chain }) => chain);
  const workers = turns.filter(({ isServer }) => !isServer).map(({ chain }) => chain);

  const preludes = parts.flatMap((part) => part.preludes);
  const rolled = inTurns({ controlPlane, workers }, rollout.batch).map((step) =>
    step.after?.length ? step : placeAfter(step, idsOf(preludes)),
  );
  return limitSteps(orderSteps([...preludes, ...rolled]), (host) => chosen.has(host));
}

function seniorityOf(services: readonly Service[]): number {
  return services.reduce((sum, { seniority = 0 }) => sum + seniority, 0);
}

function planService(service: Service): RestartStep {
  const { host, name, label = name, outage, checks = [], handOver = [], restart, recovery } = service;
  return {
    id: stepId(`restart-${name}`, host),
    host,
    service: name,
    summary: `restart ${label}`,
    reason,
    impact: "restart",
    outage,
    actions: [...checks, ...handOver, ...restart, ...recovery],
  };
}

/** Two steps, since the second runs on a new connection. */
function planReboot(host: string, services: readonly Service[]): readonly RestartStep[] {
  const all = (phase: "checks" | "handOver" | "recovery"): RestartStep["actions"] =>
    services.flatMap((service) => service[phase] ?? []);
  return [
    {
      id: stepId("reboot", host),
      host,
      service: "system",
      summary: "reboot the host",
      reason,
      impact: "restart",
      outage: services.some(({ outage }) => outage),
      actions: [...all("checks"), ...all("handOver"), { type: "reboot" }],
    },
    {
      id: stepId("recover", host),
      host,
      service: "system",
      summary: "wait until its services are healthy",
      reason: services.map(({ name }) => name).join(", "),
      impact: "none",
      actions: all("recovery"),
    },
  ];
}

function planNode(node: NodeInService, request: RestartRequest, work: readonly RestartStep[]): readonly RestartStep[] {
  const why = request.reboot ? "its host reboots" : "its services restart";
  const drained = node.drains ? whileDrained({ api: node.api, rollout: request.rollout }, node, why, work) : work;
  const isOutage = ({ id }: RestartStep): boolean => !!node.isOnlyWorker && id === stepId("drain", node.host);
  return [
    ...drained.map((step) => (isOutage(step) ? { ...step, outage: true } : step)),
    {
      id: stepId("ready", node.host),
      host: node.host,
      service: "node",
      summary: "wait until the node is Ready",
      reason: "its turn ends only then",
      impact: "none",
      actions: [node.ready],
    },
  ];
}
