import { resolve } from "node:path";
import { startLab, type TestLab, type TestLabOptions } from "../test/support/lab.ts";

export const builtCommand = resolve(import.meta.dirname, "../dist/cli.js");
export const rounds = Number(process.env.KUBEKEEL_BENCH_ROUNDS ?? 3);

/** Makes the command tell its own peak memory as it exits. */
const memoryHook = `--import=data:text/javascript,process.on("exit",()=>console.error("peak",process.resourceUsage().maxRSS))`;

export async function onFreshHosts<T>(options: TestLabOptions, work: (lab: TestLab) => Promise<T>): Promise<T> {
  const lab = await startLab(options);
  try {
    return await work(lab);
  } finally {
    await lab.down();
  }
}

export async function timed(lab: TestLab, command: readonly string[]): Promise<{ seconds: number; stderr: string }> {
  const started = performance.now();
  const { status, stdout, stderr } = await lab.run(command);
  if (status !== 0) throw new Error(`${command.join(" ")} failed:\n${stdout}${stderr}`);
  return { seconds: (performance.now() - started) / 1000, stderr };
}

/** Runs the built command. `megabytes` is its peak memory, without its `ssh` processes'. */
export async function measured(lab: TestLab, args: readonly string[]): Promise<{ seconds: number; megabytes: number }> {
  const { seconds, stderr } = await timed(lab, [process.execPath, memoryHook, builtCommand, ...args]);
  return { seconds, megabytes: Number(/peak (\d+)/.exec(stderr)?.[1]) / 1024 };
}

/** Runs the works by turns, so that a machine whose speed drifts favours none. Gives each one's results. */
export async function byTurns<const Works extends readonly (() => Promise<unknown>)[]>(
  times: number,
  ...works: Works
): Promise<{ [Index in keyof Works]: Awaited<ReturnType<Works[Index]>>[] }> {
  const results = works.map((): unknown[] => []);
  for (let round = 0; round < times; round++) {
    for (const [index, work] of works.entries()) results[index].push(await work());
  }
  return results as never;
}

export const secondsOf = (runs: readonly { seconds: number }[]): number[] => runs.map(({ seconds }) => seconds);

export const median = (values: readonly number[]): number =>
  values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];

export function describe(values: readonly number[], unit: string, digits = 1): string {
  const [middle, least, most] = [median(values), Math.min(...values), Math.max(...values)].map((value) =>
    value.toFixed(digits),
  );
  return `${middle} ${unit} (${least} to ${most}, ${values.length} runs)`;
}

export function row(label: string, figure: string, target?: string): void {
  console.log(`  ${label.padEnd(24)}${figure}${target ? ` (target: ${target})` : ""}`);
}
