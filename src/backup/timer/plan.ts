import type { Observation } from "../../cluster/observe.ts";
import { recordStepId } from "../../engine/formed.ts";
import type { HostAction } from "../../engine/host-actions.ts";
import { isOwed, type ObservedHost } from "../../engine/observed-host.ts";
import { idsOf, placeAfter, predecessorsOf, type Step, stepId } from "../../engine/step.ts";
import { describeChanges, reviewFiles } from "../../engine/wanted-files.ts";
import { describeSpan, KubekeelError } from "../../errors.ts";
import { etcdToolsOn } from "../../etcd/tools.ts";
import { missingPackages } from "../../host/system.ts";
import { embeddedMember, pathsOf } from "../../k3s/layout.ts";
import { storeOn } from "../../k3s/node.ts";
import type { TimerAction } from "./actions.ts";
import { copiedGroups, copiesDigest, isAmong, secretsIfWhole } from "./copies.ts";
import { type Duty, type Schedule, wantedTimerFiles } from "./files.ts";
import { hasTimer, timerFiles, timerPaths, timerUnit } from "./layout.ts";

type TimerStep = Step<HostAction | TimerAction>;

const service = "backup";

/** These come after all the `others`: a place that cannot be reached must hold up nothing else. Pure. */
export function planBackupTimers(observation: Observation, others: readonly Step<unknown>[]): readonly TimerStep[] {
  const { hosts } = observation;
  const schedule = scheduleOf(observation);
  const takers = schedule ? takersOf(observation) : [];
  const removals = hosts.filter((host) => !takers.includes(host)).flatMap(planRemoval);
  if (!schedule) return removals;

  const holders = hosts.filter(({ layout }) => copiedGroups(layout).length > 0);
  const steps = takers.flatMap((host) => {
    const copied = holders[0] && !holders.includes(host) ? copiedGroups(holders[0].layout) : [];
    const { store, supplies } = storeOf(observation, host, schedule);
    const copies = copied.length > 0 ? planCopies(host, holders, schedule, others) : [];
    const before = [...supplies, ...copies];
    return [...before, ...planTimer(schedule, { host, store, copied }, idsOf(before))];
  });
  const awaited = new Set(others.flatMap(predecessorsOf));
  const last = idsOf(others).filter((id) => !awaited.has(id));
  return [...removals, ...steps.map((step) => placeAfter(step, last))];
}

function scheduleOf({ spec, clusterId }: Observation): Schedule | undefined {
  const { backup, name, distribution, kubernetes, k3s } = spec;
  if (!backup?.to || !backup.intervalSeconds) return undefined;
  const versions = { kubernetes: kubernetes && spec.versions.kubernetes, k3s: k3s?.version };
  const cluster = { id: clusterId, name, distribution };
  return { ...backup, to: backup.to, intervalSeconds: backup.intervalSeconds, cluster, versions };
}

function takersOf({ hosts, spec }: Observation): readonly ObservedHost[] {
  const takers = hosts.filter(({ layout: { members, k3s }, spec: { roles } }) => {
    // A worker gets no key of the control plane's, not even for a backup.
    if (roles.includes("worker") && !roles.includes("control-plane")) return false;
    return (
      members.some(({ cluster }) => cluster === "main") || (k3s?.role === "server" && k3s.datastore === "embedded")
    );
  });
  if (takers.length > 0) return takers;
  const isOutside = spec.k3s?.datastore.kind === "outside";
  throw new KubekeelError({
    code: "setting-conflict",
    cause: `kubekeel_backup_interval is set, but ${isOutside ? "the datastore is not on these hosts" : "every etcd member is a worker, which must not hold the cluster's keys"}`,
    fix: `unset it, and ${isOutside ? "back the datastore up with its own tools" : "run `kubekeel backup create` on a schedule"}`,
  });
}

function storeOf(
  { spec }: Observation,
  host: ObservedHost,
  { toolsVersion }: Schedule,
): Pick<Duty, "store"> & { readonly supplies: readonly TimerStep[] } {
  const { members, k3s } = host.layout;
  const own = members.find(({ cluster }) => cluster === "main");
  if (!own && k3s && spec.k3s?.datastore.kind === "sqlite" && storeOn(host, k3s) !== "etcd") {
    return { store: { sqlite: pathsOf(k3s).sqlite }, supplies: [] };
  }
  const member = own ?? (k3s && embeddedMember(host, k3s));
  if (!member) throw new Error(`${host.name} has no store to back up`);
  const { folder, steps } = etcdToolsOn(host, host.layout, toolsVersion);
  return { store: { member, tools: folder }, supplies: steps };
}

function planCopies(
  host: ObservedHost,
  holders: readonly ObservedHost[],
  { recipients }: Schedule,
  others: readonly Step<unknown>[],
): readonly TimerStep[] {
  const recorded = holders.flatMap(({ name, files, facts: { record } }) => (record ? [{ name, files, record }] : []));
  const secrets = secretsIfWhole(recorded);
  const groups = holders.flatMap(({ layout }) => copiedGroups(layout));
  const touchesThem = ({ id, host: on, changes = [] }: Step<unknown>): boolean =>
    id === recordStepId(holders[0]?.name ?? "") ||
    (holders.some(({ name }) => name === on) && changes.some(({ path }) => isAmong(groups, path)));
  const found = host.files.get(timerPaths.copiesDigest);
  const isCurrent = secrets && found === copiesDigest(secrets, recorded[0]?.record, recipients);
  if (isCurrent && !others.some(touchesThem)) return [];
  return [
    {
      id: stepId("backup-keys", host.name),
      host: host.name,
      service,
      summary: `keep ${recipients.length > 0 ? "encrypted" : "unencrypted"} copies of the control plane's keys for backups`,
      reason: found ? "its copies would be out of date" : "a backup without them could not be restored",
      impact: "none",
      actions: [{ type: "copy-backup-keys", holders: holders.map(({ name }) => name), recipients }],
    },
  ];
}

function planTimer(schedule: Schedule, duty: Duty, needs: readonly string[]): readonly TimerStep[] {
  const { host } = duty;
  const { to, recipients, intervalSeconds } = schedule;
  const commands = ["tar", ...(to.startsWith("s3://") ? ["curl"] : []), ...(recipients.length > 0 ? ["age"] : [])];
  const packages = missingPackages(host.facts, commands);
  const files = reviewFiles(host, wantedTimerFiles(schedule, duty));
  const { activity, enabled } = host.units.get(timerUnit) ?? {};
  const reason =
    describeChanges(files.changes) ||
    (packages.length > 0 && `${packages.join(", ")} must be installed`) ||
    (isOwed(host, timerUnit) && "it has yet to reach its place") ||
    ((activity !== "active" || !enabled) && "its timer is off");
  if (!reason) return [];
  return [
    {
      id: stepId("backup-timer", host.name),
      host: host.name,
      service,
      summary: `schedule backups to ${to}, one every ${describeSpan(intervalSeconds)}`,
      reason,
      impact: "none",
      needs,
      changes: files.changes,
      actions: [
        ...(packages.length > 0
          ? [{ type: "install-packages", packages, proxy: host.spec.proxyEnvironment } as const]
          : []),
        ...files.actions,
        { type: "restart-unit", unit: timerUnit },
        { type: "check-backup-place" },
        { type: "settle", services: [timerUnit] },
      ],
    },
  ];
}

function planRemoval(host: ObservedHost): readonly TimerStep[] {
  if (!hasTimer(host.facts) || !host.files.has(timerPaths.service)) return [];
  return [
    {
      id: stepId("remove-backup-timer", host.name),
      host: host.name,
      service,
      summary: "stop taking backups, and keep those that there are",
      reason: "the inventory no longer asks this host for them",
      impact: "none",
      changes: timerFiles.filter((path) => host.files.has(path)).map((path) => ({ path, kind: "delete" })),
      actions: [{ type: "remove-backup-timer" }],
    },
  ];
}
