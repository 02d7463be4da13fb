import type { Versions } from "../artifacts/versions.ts";
import { presentVersion } from "../host/programs.ts";
import type { HostState } from "../host/state.ts";
import type { HostAction } from "./host-actions.ts";
import { type Delivery, deliveriesOf, installStepId, type WantedProgram } from "./program-review.ts";
import { type Step, stepId } from "./step.ts";

/**
 * A program that a host has in another version. The new one is staged early, out of every unit's sight, and activated
 * only in the host's turn: a crash or a reboot before then starts the old one again.
 */
export interface ProgramUpgrade extends Delivery {
  readonly from: string;
}

export function findUpgrades(
  host: HostState,
  programs: readonly WantedProgram[],
  versions: Versions,
): readonly ProgramUpgrade[] {
  return deliveriesOf(host, programs, versions).flatMap((delivery) => {
    const from = presentVersion(host, delivery.installation.name);
    return from === undefined || from === delivery.installation.version ? [] : [{ from, ...delivery }];
  });
}

export function stagingStepId(service: string, host: string): string {
  return stepId(`stage-${service}`, host);
}

export function planStaging(
  host: string,
  service: string,
  upgrades: readonly ProgramUpgrade[],
): readonly Step<HostAction>[] {
  if (upgrades.length === 0) return [];
  return [
    {
      id: stagingStepId(service, host),
      host,
      service,
      summary: `deliver ${upgrades.map(({ download }) => download.name).join(", ")}`,
      reason: "nothing stops until it is there",
      impact: "none",
      needs: [installStepId(service, host)],
      actions: upgrades.map(({ download, installation }) => ({ type: "stage-program", download, installation })),
    },
  ];
}

/** Puts the staged programs in place, once the restarts in `owes` are on record. `reversal` needs `keepsFormer`. */
export function activation(
  upgrades: readonly ProgramUpgrade[],
  owes: readonly string[],
  { keepsFormer = false } = {},
): readonly HostAction[] {
  const actions = upgrades.map(
    ({ from, installation }): HostAction => ({
      type: "activate-program",
      installation,
      keep: keepsFormer ? from : undefined,
    }),
  );
  return actions.length > 0 && owes.length > 0 ? [{ type: "write-files", files: [], owes }, ...actions] : actions;
}

/** Puts the former programs back, with no download. */
export function reversal(upgrades: readonly ProgramUpgrade[], owes: readonly string[]): readonly HostAction[] {
  const former = upgrades.map((one) => ({ ...one, installation: { ...one.installation, version: one.from } }));
  return activation(former, owes);
}

export function describeUpgrades(upgrades: readonly ProgramUpgrade[]): string {
  return upgrades.map(({ from, installation: { name, version } }) => `${name} ${from} to ${version}`).join(", ");
}
