import { recordStepId } from "../../engine/formed.ts";
import { orderSteps } from "../../engine/graph.ts";
import { legacyDigest } from "../../engine/legacy.ts";
import { idsOf, placeAfter, stepId } from "../../engine/step.ts";
import type { WantedFile } from "../../engine/wanted-files.ts";
import { markPath } from "../../host/files.ts";
import { marks } from "../../host/record.ts";
import type { Observation } from "../observe.ts";
import type { ClusterStep } from "../plan.ts";
import { recordFile } from "../plan-records.ts";
import type { Adoption } from "./draft.ts";
import { parts } from "./parts.ts";

/**
 * Every host is marked first and unmarked last. While any has the mark, the cluster counts as another tool's, so that an
 * interrupted `adopt` simply starts again. Pure.
 */
export function planAdoption(observation: Observation, { entries }: Adoption): readonly ClusterStep[] {
  const { hosts } = observation;
  const services = parts.flatMap((part) => part.files(observation));
  const each = (subject: string, summary: string, reason: string, actions: ClusterStep["actions"]) =>
    hosts.map(({ name }): ClusterStep => {
      return { id: stepId(subject, name), host: name, service: "record", summary, reason, impact: "none", actions };
    });

  const opening = each("begin-adoption", "note that it is being adopted", "an interrupted run must start again", [
    { type: "write-files", files: [mark(marks.adopting, "")] },
  ]);
  const records = hosts.map((host): ClusterStep => {
    const { claims = [], marks: gained = {} } = entries.get(host.name) ?? {};
    const digests = services
      .filter(({ host: on, service }) => on === host.name && marks.inherited(service) in gained)
      .map(({ service, wanted }) => [marks.inherited(service), legacyDigest(host, wanted)]);
    const files = Object.entries<string>({ ...gained, ...Object.fromEntries(digests) }).map((one) => mark(...one));
    return {
      id: recordStepId(host.name),
      host: host.name,
      service: "record",
      summary: "write the host's record",
      reason: "its services stay as they run",
      impact: "none",
      needs: idsOf(opening),
      actions: [
        { type: "claim-files", paths: claims },
        { type: "write-files", files: [...files, recordFile(observation, host)] },
      ],
    };
  });
  const work = parts.flatMap((part) => part.steps(observation)).map((step) => placeAfter(step, idsOf(records)));
  const closing = each("end-adoption", "note that it is adopted", "every host has its record", [
    { type: "write-files", files: [], remove: [markPath(marks.adopting)] },
  ]).map((step) => ({ ...step, needs: idsOf([...records, ...work]) }));
  return orderSteps([...opening, ...records, ...work, ...closing]);
}

function mark(name: string, content: string): WantedFile {
  return { path: markPath(name), kind: "public", content };
}
