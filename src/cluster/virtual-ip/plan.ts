import { recordStepId } from "../../engine/formed.ts";
import type { HostAction } from "../../engine/host-actions.ts";
import type { ObservedHost } from "../../engine/observed-host.ts";
import { systemStepId } from "../../engine/program-review.ts";
import { idsOf, placeAfter, type Step, stepId } from "../../engine/step.ts";
import { reviewUnit } from "../../engine/unit-review.ts";
import { reviewFiles } from "../../engine/wanted-files.ts";
import { isRunning } from "../../host/state.ts";
import { missingPackages } from "../../host/system.ts";
import { ids } from "../../kubernetes/plan/situation.ts";
import type { VirtualIpSpec } from "../../spec/cluster.ts";
import type { Observation } from "../observe.ts";
import type { VipAction } from "./actions.ts";
import { peersIn, vipFiles } from "./files.ts";
import { vipPaths, vipUnit } from "./layout.ts";

type VipStep = Step<HostAction | VipAction>;

const service = "virtual-ip";

/**
 * Adds what sets the virtual IP up, before any restart, and what takes it from hosts, after everything. A host that hears no
 * adverts takes the address. So each is a peer of the others before it starts, and stays one until it has been pruned. Pure.
 */
export function withVirtualIp<A extends { readonly type: string }>(
  { spec: { virtualIp: vip }, hosts, prune }: Pick<Observation, "spec" | "hosts" | "prune">,
  work: readonly Step<A>[],
): readonly Step<A | HostAction | VipAction>[] {
  const removals = hosts.flatMap(planRemoval).map((step) => placeAfter(step, idsOf(work)));
  if (!vip) return [...work, ...removals];

  const holders = hosts.filter(({ layout }) => layout.virtualIp);
  const wanted = holders.map(({ spec }) => spec.address).sort();
  const known = [...new Set([...wanted, ...holders.flatMap(peersIn)])].sort();
  const updates = holders.filter((host) => isRunning(host, vipUnit)).flatMap((host) => planHolder(vip, host, known));
  const starts = holders
    .filter((host) => !isRunning(host, vipUnit))
    .flatMap((host) => planHolder(vip, host, known))
    .map((step) => ({ ...step, needs: idsOf(updates) }));
  const first = [...updates, ...starts];
  const last = (prune && known.length > wanted.length ? holders : []).map((host) => ({
    ...planForgetting(vip, host, wanted),
    needs: idsOf([...first, ...removals]),
    after: idsOf(work),
  }));
  const mayDialIt = ({ impact, actions }: Step<A>): boolean =>
    impact !== "none" || actions.some(({ type }) => type === "join" || type === "publish-endpoint");
  const others = withHandovers(
    hosts,
    work.map((step) => (mayDialIt(step) ? placeAfter(step, idsOf(first)) : step)),
  );
  const all = [...first, ...others, ...removals, ...last];
  return first[0] ? [...all, { ...planCheck(vip, holders, first[0].host), after: idsOf(all) }] : all;
}

/** The address leaves a host before its API server restarts. */
export function withHandovers<A extends { readonly type: string }>(
  hosts: readonly ObservedHost[],
  steps: readonly Step<A>[],
): readonly Step<A | VipAction>[] {
  const holders = new Map(hosts.filter(({ layout }) => layout.virtualIp).map(({ name, layout }) => [name, layout]));
  if (holders.size < 2) return steps;
  return steps.map((step) => {
    const { virtualIp, k3s } = holders.get(step.host) ?? {};
    const stopsApi = step.service === k3s?.unit || step.actions.some(({ type }) => type === "check-api-servers");
    if (!virtualIp || !stopsApi || step.impact !== "restart") return step;
    return { ...step, actions: [{ type: "hand-vip-over", address: virtualIp.address }, ...step.actions] };
  });
}

function planHolder(vip: VirtualIpSpec, host: ObservedHost, peers: readonly string[]): readonly VipStep[] {
  const review = reviewUnit(host, vipUnit, reviewFiles(host, vipFiles(vip, host, peers)));
  if (!review) return [];
  const { need, reason, changes, prepare, act } = review;
  const packages = missingPackages(host.facts, ["keepalived", "curl"]);
  return [
    {
      id: stepId("virtual-ip", host.name),
      host: host.name,
      service,
      summary: `${need === "start" ? "start" : "update"} keepalived for ${vip.address}`,
      reason,
      impact: "none",
      changes,
      // Its API server's certificate is to name the address first.
      after: [recordStepId(host.name), systemStepId(host.name), ids.secrets(host.name)],
      actions: [
        ...(packages.length > 0
          ? [{ type: "install-packages", packages, proxy: host.spec.proxyEnvironment } as const]
          : []),
        ...prepare,
        { type: "check-vip" },
        ...(need === "restart" ? reloading : act),
        { type: "await-unit", unit: vipUnit },
        { type: "settle", services: [vipUnit] },
      ],
    },
  ];
}

const reloading: VipStep["actions"] = [
  { type: "enable-unit", unit: vipUnit },
  { type: "reload-unit", unit: vipUnit },
];

function planCheck({ address }: VirtualIpSpec, holders: readonly ObservedHost[], host: string): VipStep {
  return {
    id: "await-virtual-ip",
    host,
    service,
    summary: `wait until one host holds ${address}`,
    reason: "hosts that cannot hear each other all take it",
    impact: "none",
    clusterWide: true,
    actions: [{ type: "await-vip", address, hosts: holders.map(({ name }) => name) }],
  };
}

function planForgetting(vip: VirtualIpSpec, host: ObservedHost, peers: readonly string[]): VipStep {
  const files = vipFiles(vip, host, peers).filter(({ path }) => path === vipPaths.config);
  return {
    id: stepId("forget-vip-peers", host.name),
    host: host.name,
    service,
    summary: "drop the former control-plane hosts from keepalived's peers",
    reason: "they have been retired by then",
    impact: "none",
    changes: [{ path: vipPaths.config, kind: "update" }],
    actions: [{ type: "write-files", files, owes: [vipUnit] }, ...reloading, { type: "settle", services: [vipUnit] }],
  };
}

function planRemoval({ name, layout, files }: ObservedHost): readonly VipStep[] {
  if (layout.virtualIp || !files.has(vipPaths.unit)) return [];
  return [
    {
      id: stepId("remove-virtual-ip", name),
      host: name,
      service,
      summary: "stop keepalived, and give the virtual IP up",
      reason: "the inventory no longer asks this host to hold one",
      impact: "none",
      changes: Object.values(vipPaths).map((path) => ({ path, kind: "delete" })),
      actions: [{ type: "remove-vip" }],
    },
  ];
}
