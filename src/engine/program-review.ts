import {
  type Architecture,
  type Download,
  type Program,
  programDownload,
  programVersion,
} from "../artifacts/catalogue.ts";
import type { Versions } from "../artifacts/versions.ts";
import { markPath } from "../host/files.ts";
import { damagedFile, type Installation, installedVersion, markAsFound, presentVersion } from "../host/programs.ts";
import { marks } from "../host/record.ts";
import type { HostState } from "../host/state.ts";
import type { HostAction } from "./host-actions.ts";
import { type Step, stepId } from "./step.ts";

export const architectures: Readonly<Record<string, Architecture>> = { x86_64: "amd64", aarch64: "arm64" };

export interface WantedProgram {
  readonly program: Program;
  readonly folder: string;
  readonly archiveFolder?: string;
}

export function architectureOf({ facts }: HostState): Architecture {
  return architectures[facts.machine] ?? "amd64";
}

/** What to install, and where it comes from. */
export interface Delivery {
  readonly installation: Installation;
  readonly download: Download;
}

export function planInstall(
  host: HostState,
  service: string,
  programs: readonly WantedProgram[],
  versions: Versions,
): readonly Step<HostAction>[] {
  return planDeliveries(host, service, deliveriesOf(host, programs, versions));
}

export function deliveriesOf(
  host: HostState,
  programs: readonly WantedProgram[],
  versions: Versions,
): readonly Delivery[] {
  return programs.map(({ program, ...place }) => ({
    installation: { name: program, version: programVersion(program, versions), ...place },
    download: programDownload(program, versions, architectureOf(host), host.facts.glibc),
  }));
}

/** One step for the programs that are missing or damaged. A running service is left alone: its version is the same. */
export function planDeliveries(
  host: HostState,
  service: string,
  deliveries: readonly Delivery[],
): readonly Step<HostAction>[] {
  const lacking = deliveries.flatMap((delivery) => {
    const { name, version } = delivery.installation;
    const damaged = damagedFile(host, name);
    return presentVersion(host, name) === version && !damaged ? [] : [{ damaged, ...delivery }];
  });
  const sound = deliveries.filter(({ download }) => !lacking.some((one) => one.download === download));
  const note = planNote(host, service, sound);
  if (lacking.length === 0) return note;

  const damaged = lacking.find((one) => one.damaged)?.damaged;
  const isOther = lacking.every(({ installation }) => presentVersion(host, installation.name));
  const whyLacking = isOther ? "the host has another version" : "not installed";
  return [
    {
      id: installStepId(service, host.name),
      host: host.name,
      service,
      summary: `install ${lacking.map(({ download }) => download.name).join(", ")}`,
      reason: damaged ? `${damaged} is missing or damaged` : whyLacking,
      impact: "none",
      needs: [systemStepId(host.name)],
      actions: [
        ...note.flatMap(({ actions }) => actions),
        ...lacking.map(({ download, installation }) => ({ type: "install-program", download, installation }) as const),
      ],
    },
  ];
}

function planNote(host: HostState, service: string, deliveries: readonly Delivery[]): readonly Step<HostAction>[] {
  const replaced = deliveries
    .map(({ installation }) => installation)
    .filter(({ name, version }) => installedVersion(host.facts, name) !== version);
  if (replaced.length === 0) return [];
  const files = replaced.map(({ name, version }) => ({
    path: markPath(marks.program(name)),
    kind: "public" as const,
    content: markAsFound(host, name, version),
  }));
  const summary = `note the version of ${replaced.map(({ name }) => name).join(", ")}`;
  const about = {
    id: installStepId(service, host.name),
    host: host.name,
    service,
    summary,
    reason: "upgraded by hand",
  };
  return [{ ...about, impact: "none", actions: [{ type: "write-files", files }] }];
}

export function installStepId(service: string, host: string): string {
  return stepId(`install-${service}`, host);
}

/** The step that gives a host its packages and kernel settings. */
export function systemStepId(host: string): string {
  return stepId("system", host);
}
