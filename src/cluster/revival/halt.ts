import { recordStepId } from "../../engine/formed.ts";
import { orderSteps } from "../../engine/graph.ts";
import type { ObservedHost } from "../../engine/observed-host.ts";
import { witnessesOf } from "../../engine/observed-host.ts";
import { idsOf, placeAfter, stepId } from "../../engine/step.ts";
import type { WantedFile } from "../../engine/wanted-files.ts";
import { formerMembers, unitNames } from "../../etcd/layout.ts";
import { asStored, hasStore } from "../../etcd/store.ts";
import { markPath } from "../../host/files.ts";
import { type MemberLayout, marks } from "../../host/record.ts";
import { unitPath } from "../../host/unit-file.ts";
import { paths } from "../../kubernetes/layout.ts";
import type { RevivalStep } from "./actions.ts";
import { mark } from "./marks.ts";

/** A change to the cluster's data that no service may be running for. */
export interface Replacement {
  readonly command: "restore" | "recover";
  /** The marks that tell what the data then is. */
  readonly traces: readonly WantedFile[];
  /** All that can fail without harm. Nothing stops until it is done. */
  readonly preparations: readonly RevivalStep[];
  /** The clusters of etcd that stop. */
  readonly stops: (member: MemberLayout) => boolean;
  /** These begin only when everything has stopped. */
  readonly changes: readonly RevivalStep[];
}

/** The members that the host has or is to have, those that the inventory has taken from it included. */
export function membersOf(host: ObservedHost): readonly MemberLayout[] {
  return [...host.layout.members, ...formerMembers(host)];
}

/** Prepares, stops the API servers, stops etcd, and changes the data. Each part waits for all hosts. Pure. */
export function planReplacement(hosts: readonly ObservedHost[], replacement: Replacement): readonly RevivalStep[] {
  const { command, traces, preparations, stops, changes } = replacement;
  const keepers = hosts.filter((host) => membersOf(host).length > 0 || host.spec.roles.includes("control-plane"));
  const note = (verb: string, summary: string, reason: string, action: RevivalStep["actions"][number]) =>
    keepers.map(({ name: host }): RevivalStep => {
      return { id: stepId(verb, host), host, service: "record", summary, reason, impact: "none", actions: [action] };
    });
  const parts = [
    preparations.map((step) =>
      step.id === recordStepId(step.host) ? step : placeAfter(step, [recordStepId(step.host)]),
    ),
    note("halt", `note that a ${command} is under way`, "`apply` must keep out until it is through", {
      type: "write-files",
      files: [mark(marks.halted, command)],
    }),
    hosts.flatMap(planApiStop),
    hosts.flatMap((host) =>
      membersOf(host).flatMap((member) => (stops(member) ? planMemberStop(host, member, command) : [])),
    ),
    changes,
    note("unhalt", "note that the data is in place", "the cluster may start", {
      type: "write-files",
      files: traces,
      remove: [markPath(marks.halted)],
    }),
  ].filter((part) => part.length > 0);
  return orderSteps(
    parts.flatMap((part, index) => part.map((step) => placeAfter(step, idsOf(parts[index - 1] ?? [])))),
  );
}

function planApiStop({ name: host, layout, facts }: ObservedHost): readonly RevivalStep[] {
  const { node, k3s, binDir } = facts.record?.layout ?? layout;
  const about = { host, reason: "its caches would outlive the data", impact: "restart", outage: true } as const;
  if (k3s?.role === "server" && facts.ownFiles.has(unitPath(k3s.unit))) {
    const { unit } = k3s;
    const actions = [{ type: "stop-unit", unit } as const];
    return [{ ...about, id: stepId("stop-k3s", host), service: unit, summary: `stop ${unit}`, actions }];
  }
  if (!node || !facts.ownFiles.has(paths.kubeadmConfig)) return [];
  return [
    {
      ...about,
      id: stepId("stop-control-plane", host),
      service: "control-plane",
      summary: "stop the API server, the controller manager and the scheduler",
      // No peer takes over, so there is nobody to wait for.
      actions: [{ type: "stop-control-plane", node: node.name, binDir: node.runtimeDir ?? binDir, graceSeconds: 1 }],
    },
  ];
}

function planMemberStop(
  { name: host, facts }: ObservedHost,
  { unit }: MemberLayout,
  command: Replacement["command"],
): readonly RevivalStep[] {
  if (!facts.ownFiles.has(unitPath(unit))) return [];
  const about = { id: stepId(`stop-${unit}`, host), host, service: unit, summary: `stop ${unit}` };
  // A leader would wait long for a successor. A survivor has none, and notes its position as it stops.
  const actions = [{ type: "stop-unit", unit, graceSeconds: command === "restore" ? 1 : undefined } as const];
  return [{ ...about, reason: "its data is about to change", impact: "restart", outage: true, actions }];
}

export function planSettingAside(host: ObservedHost, member: MemberLayout, reason: string): readonly RevivalStep[] {
  const stored = asStored(host, member);
  if (!hasStore(host, member)) return [];
  return [
    {
      id: asideStepId(member, host.name),
      host: host.name,
      service: member.unit,
      summary: `move the data of ${member.unit} aside`,
      reason,
      impact: "destructive",
      changes: [{ path: `${stored.dataDir}/member`, kind: "update", note: "moved aside, and kept" }],
      actions: [{ type: "set-data-aside", layout: stored }],
    },
  ];
}

export function asideStepId({ unit }: MemberLayout, host: string): string {
  return stepId(`set-aside-${unit}`, host);
}

/** Events last an hour, and are in no backup. With no host remembering their cluster, it is built anew. */
export function planEmptyEvents(hosts: readonly ObservedHost[], unit: string): readonly RevivalStep[] {
  const reason = "the cluster for events starts empty";
  const asides = hosts.flatMap((host) =>
    membersOf(host).flatMap((member) =>
      unitNames[member.cluster] === unit ? planSettingAside(host, member, reason) : [],
    ),
  );
  // On every host: one that lacks the mark gets it with its record, earlier in this very run.
  const forgettings = (witnessesOf(unit, hosts).length > 0 ? hosts : []).map(
    ({ name: host }): RevivalStep => ({
      id: stepId(`forget-${unit}`, host),
      host,
      service: unit,
      summary: `forget that ${unit} has run`,
      reason,
      impact: "none",
      after: idsOf(asides),
      actions: [{ type: "write-files", files: [], remove: [markPath(marks.formed(unit))] }],
    }),
  );
  return [...asides, ...forgettings];
}
