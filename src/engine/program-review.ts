import { type Architecture, type Program, programDownload, programVersion } from "../artifacts/catalogue.ts";
import type { Versions } from "../artifacts/versions.ts";
import { alteredFile, installedVersion } from "../host/programs.ts";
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

/** One step for the programs that are missing or damaged. A running service is left alone: its version is the same. */
export function planInstall(
  host: HostState,
  service: string,
  programs: readonly WantedProgram[],
  versions: Versions,
): readonly Step<HostAction>[] {
  const lacking = programs.flatMap(({ program, ...place }) => {
    const version = programVersion(program, versions);
    const altered = alteredFile(host, program);
    if (installedVersion(host.facts, program) === version && !altered) return [];
    const download = programDownload(program, versions, architectureOf(host));
    return [{ altered, download, installation: { name: program, version, ...place } }];
  });
  if (lacking.length === 0) return [];

  const altered = lacking.find((one) => one.altered)?.altered;
  return [
    {
      id: installStepId(service, host.name),
      host: host.name,
      service,
      summary: `install ${lacking.map(({ download }) => download.name).join(", ")}`,
      reason: altered ? `${altered} is missing or was altered` : "not installed",
      impact: "none",
      needs: [systemStepId(host.name)],
      actions: lacking.map(({ download, installation }) => ({ type: "install-program", download, installation })),
    },
  ];
}

export function installStepId(service: string, host: string): string {
  return stepId(`install-${service}`, host);
}

/** The step that gives a host its packages and kernel settings. */
export function systemStepId(host: string): string {
  return stepId("system", host);
}
