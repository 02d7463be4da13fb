import { hasTimer } from "../backup/timer/layout.ts";
import { recordStepId } from "../engine/formed.ts";
import type { ObservedHost } from "../engine/observed-host.ts";
import { idsOf, inSequence, placeAfter, stepId } from "../engine/step.ts";
import type { Problem } from "../errors.ts";
import { launcherPath, pairPaths, peerUrl, stagePath, unitNames } from "../etcd/layout.ts";
import { expelStepId } from "../etcd/step-ids.ts";
import { markPath } from "../host/files.ts";
import { type MemberLayout, marks, replacedDir } from "../host/record.ts";
import { unitPath } from "../host/unit-file.ts";
import { type Departed, tracesInMarks } from "./departed.ts";
import type { Leaver } from "./leavers.ts";
import type { Observation } from "./observe.ts";
import type { ClusterStep } from "./plan.ts";
import { recordFile } from "./plan-records.ts";

const noteStepId = "note-leavers";

/** Adds to the steps what cleans the leavers' hosts: after their members have been removed, and their nodes stopped. */
export function withLeavers(observation: Observation, steps: readonly ClusterStep[]): readonly ClusterStep[] {
  const { prune, leavers, departed, hosts } = observation;
  if (!prune) return steps;
  const members = leavers.flatMap((leaver) =>
    inSequence(leaver.members.map((member) => planRetirement(observation, leaver, member, steps))),
  );
  const retirements = [...steps, ...members].filter(({ id }) => id.startsWith("retire-"));
  const releases = leavers.map((leaver) =>
    planRelease(observation, leaver, idsOf(retirements.filter(({ host }) => host === leaver.host))),
  );
  const notes = planNote(observation);
  const all = [...steps, ...members, ...releases].map((step) => {
    // --limit cannot name a host that has left the inventory.
    const isGone = departed.some(({ name }) => name === step.host);
    const own = isGone ? { ...step, clusterWide: true } : step;
    return step.impact === "destructive" ? placeAfter(own, idsOf(notes)) : own;
  });
  const keepers = hosts.filter((host) => tracesInMarks(host).length > 0 || notes[0]?.host === host.name);
  return [...notes, ...all, ...keepers.map((host) => planForgetting(host, departed, idsOf(releases)))];
}

export function releaseStepId(host: string): string {
  return stepId("release", host);
}

function planRetirement(
  { hosts, etcd }: Observation,
  { host, facts, members }: Leaver,
  member: MemberLayout,
  steps: readonly ClusterStep[],
): ClusterStep {
  const rosters = etcd.rosters.filter(({ cluster }) => cluster.name === member.cluster);
  const { unit, dataDir, environmentFile, server, admin } = member;
  const isStillMember = hosts.some(({ name, layout }) => name === host && layout.members.length > 0);
  const certDir = facts.record?.layout.etcdCertDir ?? "";
  const service = unitNames[member.cluster];
  const ofAuthority = [
    stagePath(certDir),
    ...Object.values(pairPaths(certDir, "ca-next")),
    pairPaths(certDir, "ca").key,
  ];
  // The members of a host share these.
  const secrets =
    isStillMember || member !== members.at(-1)
      ? []
      : [...ofAuthority, ...Object.values(server), ...Object.values(admin)];
  // Keys that another tool left are not in the ledger, and one that is has a copy which would be put back.
  const { authority } = facts.record?.inherited?.etcd ?? {};
  const keys = authority && secrets.length > 0 ? [...authority.keys, pairPaths(certDir, "ca").key] : [];
  return {
    id: stepId(`retire-${service}`, host),
    host,
    service,
    summary: `stop ${unit} for good, and move its data aside`,
    reason: "it is no longer a member",
    impact: "destructive",
    needs: idsOf(steps).filter((id) => id.startsWith(expelStepId(service, ""))),
    changes: [{ path: `${dataDir}/member`, kind: "update", note: "moved aside, and kept" }],
    actions: [
      // It is out by now, unless the plan was made with no list to tell.
      ...rosters.map(
        ({ peers }) => ({ type: "expel-member", peers, peerUrls: [peerUrl(member)], isBroken: false }) as const,
      ),
      { type: "set-data-aside", layout: member },
      ...(keys.length > 0
        ? [{ type: "write-files", files: [], remove: keys.flatMap((key) => [replacedDir + key, key]) } as const]
        : []),
      {
        type: "release-files",
        paths: [unitPath(unit), environmentFile, launcherPath(member), ...secrets].filter((path) =>
          facts.ownFiles.has(path),
        ),
      },
      { type: "settle", services: [unit] },
    ],
  };
}

function planRelease(observation: Observation, { host }: Leaver, needs: readonly string[]): ClusterStep {
  const about = { id: releaseStepId(host), host, service: "record", needs };
  const staying = observation.hosts.find(({ name }) => name === host);
  if (!staying) {
    const summary = "delete the keys and files that kubekeel wrote, and put back those that they replaced";
    return {
      ...about,
      summary,
      reason: "it has left the inventory",
      impact: "destructive",
      actions: [{ type: "remove-files" }],
    };
  }
  return {
    ...about,
    summary: "drop its former roles from the host's record",
    reason: "they have been retired",
    impact: "none",
    after: [recordStepId(host)],
    actions: [{ type: "write-files", files: [recordFile(observation, staying)] }],
  };
}

/** Once a host is out of the cluster nothing names it, so a run that dies before cleaning it needs this note. */
function planNote({ hosts, departed }: Observation): readonly ClusterStep[] {
  const [keeper] = hosts.filter(({ spec }) => spec.roles.some((role) => role !== "worker"));
  const reached = departed.filter(({ facts }) => facts);
  if (!keeper || reached.length === 0) return [];
  const files = reached.map(({ name, address }) => ({
    path: markPath(marks.leaving(address)),
    kind: "public" as const,
    content: name,
  }));
  return [
    {
      id: noteStepId,
      host: keeper.name,
      service: "record",
      summary: "note the hosts that are leaving",
      reason: "an interrupted run must find them again",
      impact: "none",
      clusterWide: true,
      actions: [{ type: "write-files", files }],
    },
  ];
}

function planForgetting(keeper: ObservedHost, departed: readonly Departed[], needs: readonly string[]): ClusterStep {
  const remove = [...tracesInMarks(keeper), ...departed].map(({ address }) => markPath(marks.leaving(address)));
  return {
    id: stepId("forget-leavers", keeper.name),
    host: keeper.name,
    service: "record",
    summary: "forget the hosts that have left",
    reason: "nothing more can be done for them",
    impact: "none",
    clusterWide: true,
    needs: [noteStepId],
    after: needs,
    actions: [{ type: "write-files", files: [], remove }],
  };
}

export function warnOfLeavers({ prune, leavers, departed }: Observation): readonly Problem[] {
  if (!prune) {
    return leavers.map(({ host, members, node, k3s }) => {
      const roles = [...members.map(({ unit }) => `a member of ${unit}`), ...(node || k3s ? ["a node"] : [])];
      const cause = `it is still set up as ${roles.join(" and ")}, which the inventory no longer asks for`;
      return { code: "left-inventory", host, cause, fix: "apply with --prune to retire that" };
    });
  }
  const unreached = departed
    .filter(({ facts }) => !facts)
    .map(
      ({ name, address, failure = "no host that is known to be it answers there" }): Problem => ({
        code: "left-inventory",
        host: name,
        cause: `it has left the inventory and could not be reached at ${address} (${failure}), so it is not stopped, and keeps its keys and data`,
        fix: "if it still exists, list it in the inventory in no group, with its login, before you apply; afterwards, wipe it or `kubekeel reset` it alone",
      }),
    );
  const exposed = leavers
    .filter(({ facts, members }) => hasTimer(facts) && members.length > 0)
    .map(
      ({ host }): Problem => ({
        code: "secret-exposed",
        host,
        cause:
          "it took backups, so it has held the cluster's keys and the way into their place; those on its own disk stay",
        fix: "if that disk may fall into other hands, change the S3 key, and run `kubekeel certs rotate-ca`, then `kubekeel tokens rotate`",
      }),
    );
  return [...unreached, ...exposed];
}
