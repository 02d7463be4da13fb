import { isDeepStrictEqual } from "node:util";
import { recordStepId } from "../engine/formed.ts";
import type { HostAction } from "../engine/host-actions.ts";
import { type ObservedHost, witnessesOf } from "../engine/observed-host.ts";
import type { Step } from "../engine/step.ts";
import type { WantedFile } from "../engine/wanted-files.ts";
import { unitNames } from "../etcd/layout.ts";
import { asStored, isMovingStore, storeNote } from "../etcd/store.ts";
import { markPath } from "../host/files.ts";
import { formatRecord, type HostRecord, marks, recordFormat, recordPath } from "../host/record.ts";
import { k3sPart } from "../k3s/layout.ts";
import { kubernetesPart } from "../kubernetes/layout.ts";
import type { Role } from "../spec/cluster.ts";
import { ancestorsOf } from "./identity.ts";
import type { Leaver } from "./leavers.ts";
import type { Observation } from "./observe.ts";

type Recording = Pick<Observation, "spec" | "clusterId" | "hosts" | "leavers">;

/** `news` are more marks for every host. They go before the record, so that no host has that without them. */
export function planRecords(observation: Recording, news: readonly string[] = []): readonly Step<HostAction>[] {
  const { hosts, leavers } = observation;
  const parts = [...Object.values(unitNames), kubernetesPart, k3sPart];
  const formed = parts.filter((part) => witnessesOf(part, hosts).length > 0).map(marks.formed);

  const shared = new Set([...formed, ...ancestorsOf(hosts).map(marks.ancestor), ...news]);
  return hosts.flatMap((host): readonly Step<HostAction>[] => {
    const { name, facts } = host;
    const wanted = withFormerRoles(
      recordOf(observation, host),
      leavers.find((leaver) => leaver.host === name),
    );
    const content = formatRecord(wanted);
    const found = facts.record;
    const lacking = [...shared].filter((mark) => !facts.marks.has(mark));
    if (isDeepStrictEqual(found, JSON.parse(content)) && lacking.length === 0) return [];
    const files: readonly WantedFile[] = [
      ...host.layout.members.filter((one) => isMovingStore(host, one)).map((one) => storeNote(asStored(host, one))),
      ...lacking.map((mark): WantedFile => ({ path: markPath(mark), kind: "public", content: "" })),
      { path: recordPath, kind: "config", content },
    ];
    return [
      {
        id: recordStepId(name),
        host: name,
        service: "record",
        summary: `${found ? "update" : "write"} the host's record`,
        reason: found ? describeUpdate(found, wanted) : "the host is new",
        impact: "none",
        actions: [{ type: "write-files", files }],
      },
    ];
  });
}

export function recordFile(observation: Recording, host: ObservedHost): WantedFile {
  return { path: recordPath, kind: "config", content: formatRecord(recordOf(observation, host)) };
}

function recordOf({ spec, clusterId }: Recording, { layout, spec: { roles, inherited } }: ObservedHost): HostRecord {
  const cluster = { id: clusterId, name: spec.name, distribution: spec.distribution };
  return { format: recordFormat, cluster, roles, layout, settings: spec.remembered, inherited };
}

/** What a host still runs stays on record until it is retired: `status`, `reset` and the next run go by that. */
function withFormerRoles(record: HostRecord, leaver: Leaver | undefined): HostRecord {
  if (!leaver) return record;
  const { roles, layout } = record;
  const keeps = (role: Role): boolean =>
    role === "etcd" ? leaver.members.length > 0 : Boolean(leaver.node ?? leaver.k3s);
  const former = leaver.facts.record?.roles.filter(keeps) ?? [];
  return {
    ...record,
    roles: (["etcd", "control-plane", "worker"] as const).filter((role) => [...roles, ...former].includes(role)),
    layout: {
      ...layout,
      members: [...layout.members, ...leaver.members],
      node: layout.node ?? leaver.node,
      k3s: layout.k3s ?? leaver.k3s,
    },
  };
}

function describeUpdate({ settings: before }: HostRecord, { settings: after }: HostRecord): string {
  const gained = after.owned.filter((name) => !before.owned.includes(name));
  const lost = before.owned.filter((name) => !after.owned.includes(name));
  const news = [
    gained.length > 0 && `now sets ${gained.join(", ")}`,
    lost.length > 0 && `no longer sets ${lost.join(", ")}`,
  ];
  return news.some(Boolean) ? `the inventory ${news.filter(Boolean).join(", and ")}` : "it is out of date";
}
