import { refuseIfAny } from "../../errors.ts";
import type { K3sNode } from "../../k3s/node.ts";
import { awaitingServer, awaitingUnit } from "../../k3s/plan/setup.ts";
import { type K3sSituation, seatOf } from "../../k3s/plan/situation.ts";
import { planK3sSnapshot } from "../../k3s/plan/snapshot.ts";
import type { Server } from "../../k3s/review.ts";
import { checkRestarts } from "../../k3s/rotation/checks.ts";
import { isDrainable } from "../../kubernetes/plan/drain.ts";
import { checkMembers, memberService } from "./etcd.ts";
import { checkApiServers, healthyFirst } from "./nodes.ts";
import type { RestartPart, Service } from "./parts.ts";

/** One unit is all of k3s on a host: its member of etcd, its API server and its kubelet. */
export function k3sPart(situation: K3sSituation): RestartPart {
  const { review, health, chosen } = situation;
  const api = healthyFirst(
    review.servers.map((server) => server.api),
    health.apiServers,
  );
  const restarting = review.servers.map(({ host }) => host).filter((host) => chosen.has(host));
  refuseIfAny(checkRestarts(review, restarting));
  refuseIfAny(health.roster ? checkMembers(health.roster, chosen) : []);
  refuseIfAny(checkApiServers(api, health.apiServers, chosen));

  const agentOf = (node: K3sNode): Service => ({
    host: node.host,
    name: node.unit,
    restart: [{ type: "restart-unit", unit: node.unit }],
    recovery: [awaitingUnit(node), { type: "await-heartbeat", api, node: node.name, unit: node.unit }],
  });
  const hasNetwork = !review.k3s.flannelOff;
  return {
    services: [...review.servers.map((server) => serverOf(situation, server)), ...review.agents.map(agentOf)],
    nodes: [...review.servers, ...review.agents].map(({ host, name, unit }) => ({
      host,
      name,
      api,
      drains: isDrainable(health.nodes, name),
      ready: { type: "await-cluster", api, nodes: [{ name, host, unit }], hasNetwork, ignoresDns: true },
    })),
    preludes: planK3sSnapshot(situation),
  };
}

function serverOf(situation: K3sSituation, server: Server): Service {
  const { host, name, unit, api } = server;
  const { roster } = situation.health;
  const seat = seatOf(situation, server);
  const member = roster && seat && memberService(roster, seat);
  const others = situation.review.servers.filter((other) => other !== server).map((other) => other.api);
  return {
    ...member,
    host,
    name: unit,
    isServer: true,
    outage: member?.outage || others.length === 0,
    checks: [...(member?.checks ?? []), { type: "check-api-servers", server: api, others }],
    restart: [{ type: "restart-unit", unit }],
    recovery: [
      awaitingUnit(server),
      ...awaitingServer(situation, server),
      { type: "await-heartbeat", api: [api], node: name, unit },
    ],
  };
}
