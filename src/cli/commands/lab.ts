import { type LabDownOptions, labDown, labRun, labUp } from "../../operations/lab.ts";
import type { OutputFlags } from "../flags.ts";
import { renderLab } from "../render/lab.ts";
import { printable } from "../render/printable.ts";
import type { Verb } from "../run.ts";
import { stopSignal } from "../signals.ts";
import type { Terminal } from "../terminal.ts";

interface LabFlags extends OutputFlags {
  readonly name?: string;
  readonly directory?: string;
}

interface LabUpFlags extends LabFlags {
  readonly controlPlanes?: number;
  readonly workers?: number;
  readonly etcdHosts?: number;
  readonly kubernetes?: readonly string[];
}

export const labUpVerb: Verb<LabUpFlags> = async (flags, terminal) => {
  const { controlPlanes, workers, etcdHosts, kubernetes: kubernetesVersions } = flags;
  const report = await labUp({ ...labOptions(flags, terminal), controlPlanes, workers, etcdHosts, kubernetesVersions });
  terminal.printResult(report, (lab, view) => renderLab(lab, view, flags.directory !== undefined));
  return 0;
};

export const labDownVerb: Verb<LabFlags> = async (flags, terminal) => {
  const removed = await labDown(labOptions(flags, terminal));
  terminal.printResult({ removed }, () => [removed ? "The lab is gone." : "There was no such lab."]);
  return 0;
};

export const labRunVerb: Verb<LabFlags> = ({ name }, _terminal, command) => {
  // The terminal sends Ctrl-C to the command too, which decides what it means.
  process.on("SIGINT", () => {});
  const terminated = new AbortController();
  process.once("SIGTERM", () => terminated.abort());
  return labRun(command, { name, env: process.env, signal: terminated.signal });
};

function labOptions({ name, directory }: LabFlags, terminal: Terminal): LabDownOptions {
  const onProgress = (message: string): void => terminal.say([printable(message)]);
  return { name, directory, env: process.env, signal: stopSignal(terminal), onProgress };
}
