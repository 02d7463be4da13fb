import type { HostAction } from "../../engine/host-actions.ts";
import type { ObservedHost } from "../../engine/observed-host.ts";
import { type Step, stepId } from "../../engine/step.ts";
import type { WantedFile } from "../../engine/wanted-files.ts";
import { listHosts, type Problem } from "../../errors.ts";
import { markPath } from "../../host/files.ts";
import { marks } from "../../host/record.ts";
import type { HostState } from "../../host/state.ts";

// How far a `restore` or `recover` has come: halted, then reviving, then neither.

export function markOn(hosts: readonly Pick<HostState, "facts">[], mark: string): string | undefined {
  return hosts.map(({ facts }) => facts.marks.get(mark)).find((content) => content !== undefined);
}

export function mark(name: string, content = ""): WantedFile {
  return { path: markPath(name), kind: "public", content };
}

/** What the `reviving` mark holds after a recovery. After a restore it names the backup. */
export const ofSurvivor = "a survivor";

/** What the data was replaced with, if that is done on every host and the cluster is not yet whole. */
export function revivingFrom(hosts: readonly Pick<HostState, "facts">[]): string | undefined {
  return markOn(hosts, marks.halted) ? undefined : markOn(hosts, marks.reviving);
}

/** Some members may have the new data and some the old, and started together they would be two clusters. */
export function checkHalted(hosts: readonly HostState[]): readonly Problem[] {
  const command = markOn(hosts, marks.halted);
  if (command === undefined) return [];
  const halted = hosts.filter(({ facts }) => facts.marks.has(marks.halted)).map(({ name }) => name);
  const cause = `an unfinished \`${command}\` has stopped ${listHosts(halted)}, to replace the cluster's data`;
  return [{ code: "unfinished-command", cause, fix: `run \`kubekeel ${command}\` again` }];
}

export function revivalStatus(hosts: readonly HostState[]): { readonly problems: readonly Problem[] } {
  const origin = revivingFrom(hosts);
  if (origin === undefined) return { problems: checkHalted(hosts) };
  const command = origin === ofSurvivor ? "recover" : "restore";
  const cause = `an unfinished \`${command}\` has put the data in place, and no timer takes a backup until it is through`;
  return { problems: [{ code: "unfinished-command", cause, fix: `run \`kubekeel ${command}\` again` }] };
}

/** Whichever command makes the cluster whole forgets this, or a later restore of that backup would be taken as done. */
export function planRevived(hosts: readonly ObservedHost[], after: readonly string[]): readonly Step<HostAction>[] {
  return hosts
    .filter(({ facts }) => facts.marks.has(marks.reviving))
    .map(({ name: host }) => ({
      id: stepId("revived", host),
      host,
      service: "record",
      summary: "note that the cluster is whole again",
      reason: "its data was replaced",
      impact: "none",
      after,
      actions: [{ type: "write-files", files: [], remove: [markPath(marks.reviving)] }],
    }));
}
