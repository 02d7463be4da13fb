import { isOwed } from "../../engine/observed-host.ts";
import { debts } from "../layout.ts";
import { forgettingAgent } from "./joins.ts";
import { about, awaitingUnit, launching, planUpdate, restartReason, type Setup, secondLook, settled } from "./setup.ts";
import { ids, type K3sStep, type Planning } from "./situation.ts";

/** At most one step: a start, a restart, or an update of files. */
export function planAgent(planning: Planning, setup: Setup): readonly K3sStep[] {
  const { node, unit, upgrades } = setup;
  const common = about(planning, setup);
  const forget = { type: "forget-password", api: planning.api, node: node.name } as const;
  const starting = [...(isOwed(node.observed, debts.password) ? [forget] : []), ...launching(setup)];
  if (unit?.need === "start") {
    const forgetting = forgettingAgent(planning, node);
    const replaces = forgetting.length > 0 && planning.health.nodes !== undefined;
    return [
      {
        ...common,
        id: ids.start(node.host),
        summary: replaces ? `remove the old Node and node password, and start ${node.unit}` : `start ${node.unit}`,
        actions: [...forgetting, ...starting, awaitingUnit(node), settled(node)],
      },
    ];
  }

  const reason = restartReason(planning, setup);
  if (!reason) return planUpdate(planning, setup);
  const heartbeat = { type: "await-heartbeat", api: planning.api, node: node.name, unit: node.unit } as const;
  return [
    {
      ...common,
      id: ids.restart(node.host),
      summary: `${upgrades.length > 0 ? "upgrade" : "restart"} ${node.unit}`,
      reason,
      impact: "restart",
      actions: [...secondLook(planning, setup), ...starting, awaitingUnit(node), heartbeat, settled(node)],
    },
  ];
}
