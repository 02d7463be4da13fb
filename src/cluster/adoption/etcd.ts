import { cannotAdopt, type Legacy } from "../../engine/legacy.ts";
import { installStepId } from "../../engine/program-review.ts";
import { readInRounds } from "../../engine/recognition.ts";
import { stepId } from "../../engine/step.ts";
import { planSystem } from "../../engine/system-review.ts";
import { reviewFiles } from "../../engine/wanted-files.ts";
import { inheritEtcd } from "../../etcd/inherit/host.ts";
import type { RunningMember } from "../../etcd/inherit/member.ts";
import { memberSetup } from "../../etcd/member-setup.ts";
import { planCertificates } from "../../etcd/plan.ts";
import { planPrograms } from "../../etcd/plan-programs.ts";
import type { Member } from "../../etcd/review.ts";
import type { Fleet } from "../fleet.ts";
import type { Observation } from "../observe.ts";
import type { ClusterStep } from "../plan.ts";
import type { RecordedHost } from "../recorded.ts";
import { probeRecordedEtcd, type RecordedMember } from "../recorded-etcd.ts";
import type { Part } from "./part.ts";

export const etcdAdoption: Part = {
  async read({ fleet, hosts }) {
    const { clusters } = await probeRecordedEtcd(hosts, fleet.channels, Date.now());
    const members = clusters.flatMap((cluster) => cluster.members).filter(({ k3s }) => !k3s);
    const legacies = await fleet.each(hosts, async (host) => {
      const legacy = await readHost(
        fleet,
        host,
        members.filter((member) => member.host === host),
      );
      return legacy ? [[host.name, legacy] as const] : [];
    });
    return new Map(legacies.flat());
  },

  files: (observation) =>
    membersIn(observation).map((member) => ({
      host: member.host.name,
      service: member.layout.unit,
      wanted: memberSetup(member, observation).files,
    })),

  steps(observation) {
    const { spec, hosts, etcd } = observation;
    const memberHosts = hosts.filter(({ layout }) => layout.members.length > 0);
    return [
      ...planCertificates(etcd.review, memberHosts).flatMap(onlyWhatIsMissing),
      ...memberHosts.filter(({ layout }) => !layout.node && !layout.k3s).flatMap(planSystem),
      ...memberHosts.flatMap((host) =>
        planPrograms(host, spec.versions, []).filter(({ id }) => id === installStepId("etcd", host.name)),
      ),
      ...membersIn(observation).flatMap((member) =>
        member.layout.inherited?.pod ? [planUnit(member, observation)] : [],
      ),
    ];
  },
};

function membersIn({ etcd }: Observation): readonly Member[] {
  return etcd.review.clusters.flatMap(({ members }) => members);
}

async function readHost(
  fleet: Fleet,
  host: RecordedHost,
  members: readonly RecordedMember[],
): Promise<Legacy | undefined> {
  const { name, facts, found, record } = host;
  const apiServer = found?.running.processes.find(({ program }) => record.layout.node && program === "kube-apiserver");
  if (members.length === 0 && !apiServer) return undefined;
  const running = members.flatMap(
    ({ layout, health: { status, members: listed, fault } }): readonly RunningMember[] => {
      const recognised = found?.members.find((one) => one.layout === layout);
      const entry = listed?.find(({ id }) => id === status?.header.memberId);
      return recognised && status && entry && !fault
        ? [{ ...recognised, layout, version: status.version, peerUrls: entry.peerUrls }]
        : [];
    },
  );
  if (running.length < members.length) {
    const faults = members.flatMap(({ layout, health: { fault } }) =>
      fault ? [`${layout.name} is unhealthy (${fault})`] : [],
    );
    const fix = "mend it first; or take its host out of the inventory, adopt the rest, and apply with --prune";
    return { settings: {}, obstacles: [cannotAdopt(name, faults.join("; ") || "its member is not listed", fix)] };
  }
  const { signal } = fleet;
  return (
    await readInRounds(fleet.connectionTo(name), facts, (reader) => inheritEtcd(reader, running, apiServer), { signal })
  ).result;
}

/** The CA's key reaches every member. A certificate that is due is left to `apply`. */
function onlyWhatIsMissing(step: ClusterStep): readonly ClusterStep[] {
  const changes = step.changes?.filter(({ kind }) => kind === "create") ?? [];
  const files = step.actions
    .flatMap((action) => (action.type === "write-files" ? action.files : []))
    .filter(({ path }) => changes.some((change) => change.path === path));
  const reason = "the host lacks these";
  return files.length > 0 ? [{ ...step, reason, changes, actions: [{ type: "write-files", files }] }] : [];
}

/** With the manifest in place, starting the unit does nothing. */
function planUnit(member: Member, observation: Observation): ClusterStep {
  const { host, layout } = member;
  const { files } = memberSetup(member, observation);
  const { unit } = layout;
  return {
    id: stepId(`front-${unit}`, host.name),
    host: host.name,
    service: unit,
    summary: `add ${unit}.service, which starts and stops the static pod`,
    reason: "the pod runs on as it is",
    impact: "none",
    changes: reviewFiles(host, files).changes,
    actions: [
      { type: "write-files", files },
      { type: "start-unit", unit },
      { type: "await-unit", unit },
    ],
  };
}
