import { spawnSync } from "node:child_process";
import { builtCommand, byTurns, describe, median, row } from "./measure.ts";

export async function benchStart(): Promise<void> {
  const node =
    (...args: string[]) =>
    async () => {
      const started = performance.now();
      if (spawnSync(process.execPath, args, { env: {} }).status !== 0) throw new Error(`node ${args.join(" ")} failed`);
      return performance.now() - started;
    };
  const [bare, help] = await byTurns(41, node("-e", "0"), node(builtCommand, "--help"));
  console.log("Starting, with an empty environment");
  row("node -e 0", describe(bare, "ms", 0));
  row("kubekeel --help", describe(help, "ms", 0));
  row("ratio", (median(help) / median(bare)).toFixed(2), "at most 2");
}
