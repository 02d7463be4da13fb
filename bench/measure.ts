import { resolve } from "node:path";
import type { TestLab } from "../test/support/lab.ts";

/** Makes the command tell its own peak memory as it exits. */
const memoryHook = `--import=data:text/javascript,process.on("exit",()=>console.error("peak",process.resourceUsage().maxRSS))`;

export async function timed(lab: TestLab, command: readonly string[]): Promise<{ seconds: number; stderr: string }> {
  const started = performance.now();
  const { status, stdout, stderr } = await lab.run(command);
  if (status !== 0) throw new Error(`${command.join(" ")} failed:\n${stdout}${stderr}`);
  return { seconds: (performance.now() - started) / 1000, stderr };
}

/** Runs the built command. `megabytes` is its peak memory, without its `ssh` processes'. */
export async function measured(lab: TestLab, args: readonly string[]): Promise<{ seconds: number; megabytes: number }> {
  const command = resolve(import.meta.dirname, "../dist/cli.js");
  const { seconds, stderr } = await timed(lab, [process.execPath, memoryHook, command, ...args]);
  return { seconds, megabytes: Number(/peak (\d+)/.exec(stderr)?.[1]) / 1024 };
}

export const median = (values: readonly number[]): number =>
  values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];

export function describe(values: readonly number[], unit: string, digits = 1): string {
  const [middle, least, most] = [median(values), Math.min(...values), Math.max(...values)].map((value) =>
    value.toFixed(digits),
  );
  return `${middle} ${unit} (${least} to ${most}, ${values.length} runs)`;
}
