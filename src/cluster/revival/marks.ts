import type { HostAction } from "../../engine/host-actions.ts";
import type { ObservedHost } from "../../engine/observed-host.ts";
import { type Step, stepId } from "../../engine/step.ts";
import type { WantedFile } from "../../engine/wanted-files.ts";
import { KubekeelError, listHosts } from "../../errors.ts";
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

/** Some members may have the new data and some the old, and started together they would be two clusters. */
export function refuseIfHalted(hosts: readonly HostState[]): void {
  const command = markOn(hosts, marks.halted);
  if (command === undefined) return;
  const halted = hosts.filter(({ facts }) => facts.marks.has(marks.halted)).map(({ name }) => name);
  throw new KubekeelError({
    code: "unfinished-command",
    cause: `an interrupted \`${command}\` has stopped ${listHosts(halted)}, and was replacing the cluster's data`,
    fix: `run \`kubekeel ${command}\` again`,
  });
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
