import { isDeepStrictEqual } from "node:util";
import { recordStepId } from "../engine/formed.ts";
import type { HostAction } from "../engine/host-actions.ts";
import { witnessesOf } from "../engine/observed-host.ts";
import type { Step } from "../engine/step.ts";
import type { WantedFile } from "../engine/wanted-files.ts";
import { unitNames } from "../etcd/layout.ts";
import { markPath } from "../host/files.ts";
import { formatRecord, type HostRecord, marks, recordFormat, recordPath } from "../host/record.ts";
import { kubernetesPart } from "../kubernetes/layout.ts";
import type { Observation } from "./observe.ts";

export function planRecords({ spec, clusterId, hosts }: Observation): readonly Step<HostAction>[] {
  const parts = [...Object.values(unitNames), kubernetesPart];
  const formed = parts.filter((part) => witnessesOf(part, hosts).length > 0).map(marks.formed);
  const cluster = { id: clusterId, name: spec.name, distribution: spec.distribution };

  return hosts.flatMap(({ name, facts, layout, spec: { roles } }): readonly Step<HostAction>[] => {
    const wanted: HostRecord = { format: recordFormat, cluster, roles, layout, settings: spec.remembered };
    const content = formatRecord(wanted);
    const found = facts.record;
    const lacking = formed.filter((mark) => !facts.marks.has(mark));
    if (isDeepStrictEqual(found, JSON.parse(content)) && lacking.length === 0) return [];
    const files: readonly WantedFile[] = [
      { path: recordPath, kind: "config", content },
      ...lacking.map((mark): WantedFile => ({ path: markPath(mark), kind: "public", content: "" })),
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

function describeUpdate({ settings: before }: HostRecord, { settings: after }: HostRecord): string {
  const gained = after.owned.filter((name) => !before.owned.includes(name));
  const lost = before.owned.filter((name) => !after.owned.includes(name));
  const news = [
    gained.length > 0 && `now sets ${gained.join(", ")}`,
    lost.length > 0 && `no longer sets ${lost.join(", ")}`,
  ];
  return news.some(Boolean) ? `the inventory ${news.filter(Boolean).join(", and ")}` : "it is out of date";
}
