import { checkK3sPath } from "../../artifacts/k3s.ts";
import { minorOf, type RunningPart } from "../../artifacts/upgrade-paths.ts";
import { isOwed } from "../../engine/observed-host.ts";
import { listHosts, type Problem } from "../../errors.ts";
import { checkRoster } from "../../etcd/membership/checks.ts";
import { unmetFloor } from "../../etcd/upgrade-path.ts";
import { presentVersion } from "../../host/programs.ts";
import { isRunning } from "../../host/state.ts";
import { hasRunK3s, type K3sNode } from "../node.ts";
import { outdatedStrays } from "./leaving.ts";
import type { K3sSituation } from "./situation.ts";

export function checkSituation(situation: K3sSituation): readonly Problem[] {
  const path = checkK3sPath(situation.review.k3s.version, runningParts(situation));
  return [...checkMembers(situation), ...(path.length > 0 ? path : checkStrays(situation))];
}

function checkStrays(situation: K3sSituation): readonly Problem[] {
  const outdated = outdatedStrays(situation);
  if (situation.prune || outdated.length === 0) return [];
  const cause = `${listHosts(outdated)} would go on serving an older minor release than ${situation.review.k3s.version}, outside the inventory`;
  return [{ code: "upgrade-refused", cause, fix: "apply with --prune, or list those servers again" }];
}

function checkMembers({ review, health: { roster }, prune }: K3sSituation): readonly Problem[] {
  if (!roster || !review.holders.some(({ store }) => store === "etcd")) return [];
  // `--cluster-reset` on one server keeps the cluster's ID, and the others may carry on without it.
  const healthy = [...roster.seated, ...roster.joiners].filter(({ health }) => !health.fault);
  for (const { member, health } of healthy) {
    const rival = healthy.find(
      (other) => !health.members?.some(({ id }) => id === other.health.status?.header.memberId),
    );
    if (!rival) continue;
    const cause = `${member.host.name} and ${rival.member.host.name} each have a working etcd, and are not members of the same one`;
    return [
      {
        code: "rival-clusters",
        cause,
        fix: "find out which holds the real data, and stop k3s on the servers of the other",
      },
    ];
  }
  return checkRoster(roster, { prune, servesApi: true });
}

function runningParts({ review, health, chosen }: K3sSituation): readonly RunningPart[] {
  const nodes = [...review.holders, ...review.agents.filter((agent) => hasRunK3s(agent.observed, agent.layout))];
  const seen = nodes.flatMap((node): readonly RunningPart[] => {
    const version = presentVersion(node.observed, "k3s");
    if (!version || isFailedPatch(node, version, review.k3s.version)) return [];
    const outOfReach = chosen.has(node.host) ? undefined : "--limit leaves it out";
    return [{ host: node.host, part: node.role === "server" ? "API server" : "kubelet", version, outOfReach }];
  });
  const answered = new Set([...review.servers, ...review.agents].map(({ name }) => name));
  const others = [...(health.nodes ?? [])].flatMap(([host, { status }]): readonly RunningPart[] => {
    const version = status?.nodeInfo?.kubeletVersion;
    const outOfReach = "its host is not in the inventory, or does not answer";
    return version && !answered.has(host) ? [{ host, part: "kubelet", version, outOfReach }] : [];
  });
  return [...seen, ...others];
}

/** A release that never came up has changed nothing that its own minor release cannot read, so it may be put back. */
function isFailedPatch({ observed, unit }: K3sNode, version: string, wanted: string): boolean {
  return isOwed(observed, unit) && !isRunning(observed, unit) && minorOf(version) === minorOf(wanted);
}

/** By etcd's minor release, the minor release of k3s that has none as old. */
const outgrownIn: Readonly<Record<number, number>> = { 5: 34, 6: 37 };

/** Not a refusal: only k3s chooses the etcd inside it, and may have no release with one new enough. */
export function warnOfEtcdInside({ review, health }: K3sSituation): readonly Problem[] {
  const wanted = minorOf(review.k3s.version);
  const ofEach = (health.roster?.seated ?? []).flatMap(({ member, health: { status } }): readonly Problem[] => {
    const present = minorOf(presentVersion(member.host, "k3s") ?? review.k3s.version);
    const next = status && outgrownIn[minorOf(status.version)];
    const floor = status && next && present < next && next <= wanted && unmetFloor(status.version);
    if (!floor) return [];
    const cause = `k3s 1.${wanted} takes its etcd ${status.version} to the next minor release, which etcd advises only from ${floor}`;
    return [
      {
        code: "version-unsafe",
        cause,
        fix: `first apply the newest release of k3s 1.${present}`,
      },
    ];
  });
  return ofEach.slice(0, 1);
}
