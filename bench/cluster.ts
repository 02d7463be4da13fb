import { existsSync } from "node:fs";
import { mkdir, symlink } from "node:fs/promises";
import { join, resolve } from "node:path";
import { startLab, type TestLab } from "../test/support/lab.ts";

const root = resolve(import.meta.dirname, "..");
const kubekeel = [process.execPath, join(root, "dist/cli.js")];

/** A shell script that builds the same cluster with no checks. It is no part of the project. */
const plainScript = process.env.KUBEKEEL_BENCH_SCRIPT ?? resolve(root, "../shared/lab/by-hand");
const rounds = Number(process.env.KUBEKEEL_BENCH_ROUNDS ?? 3);
const plansPerRound = 5;

/** Makes the command tell its own peak memory as it exits. */
const memoryHook = `--import=data:text/javascript,process.on("exit",()=>console.error("peak",process.resourceUsage().maxRSS))`;

async function timed(lab: TestLab, command: readonly string[]): Promise<{ seconds: number; stderr: string }> {
  const started = performance.now();
  const { status, stdout, stderr } = await lab.run(command);
  if (status !== 0) throw new Error(`${command.join(" ")} failed:\n${stdout}${stderr}`);
  return { seconds: (performance.now() - started) / 1000, stderr };
}

async function onFreshHosts<T>(work: (lab: TestLab) => Promise<T>): Promise<T> {
  const lab = await startLab({ hosts: 5, kubernetes: true });
  try {
    return await work(lab);
  } finally {
    await lab.down();
  }
}

async function withKubekeel(lab: TestLab) {
  const controlPlane = ["node1", "node2", "node3"];
  const inventory = await lab.writeInventory(
    { etcd: controlPlane, kube_control_plane: controlPlane, kube_node: ["node4", "node5"] },
    { ansible_user: "root", etcd_events_cluster_enabled: true, kube_token_auth: true },
  );
  const { seconds } = await timed(lab, [...kubekeel, "apply", "-i", inventory, "--mirror", lab.mirror, "--yes"]);
  const plans = [];
  for (let run = 0; run < plansPerRound; run++) {
    const plan = await timed(lab, [
      kubekeel[0],
      memoryHook,
      kubekeel[1],
      "plan",
      "-i",
      inventory,
      "--detailed-exitcode",
    ]);
    plans.push({ seconds: plan.seconds, megabytes: Number(/peak (\d+)/.exec(plan.stderr)?.[1]) / 1024 });
  }
  return { seconds, plans };
}

async function withPlainScript(lab: TestLab): Promise<number> {
  const keys = join(lab.scratch, "keys");
  await mkdir(keys);
  await symlink(lab.files.privateKey, join(keys, "id"));
  return (await timed(lab, ["env", `LAB=${keys}`, "bash", plainScript, lab.mirror])).seconds;
}

const median = (values: readonly number[]): number => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];

export function describe(values: readonly number[], unit: string, digits = 1): string {
  const [middle, least, most] = [median(values), Math.min(...values), Math.max(...values)].map((value) =>
    value.toFixed(digits),
  );
  return `${middle} ${unit} (${least} to ${most}, ${values.length} runs)`;
}

export async function benchCluster(): Promise<void> {
  const builds = [];
  const baselines = [];
  for (let round = 0; round < rounds; round++) {
    builds.push(await onFreshHosts(withKubekeel));
    if (existsSync(plainScript)) baselines.push(await onFreshHosts(withPlainScript));
  }
  const times = builds.map(({ seconds }) => seconds);
  const plans = builds.flatMap((build) => build.plans);

  console.log("Five hosts, from bare to Ready with DNS up");
  console.log(`  kubekeel apply  ${describe(times, "s")}`);
  if (baselines.length > 0) {
    console.log(`  plain script    ${describe(baselines, "s")}`);
    console.log(`  ratio           ${(median(times) / median(baselines)).toFixed(2)} (target: at most 1.25)`);
  } else {
    console.log(`  plain script    skipped: ${plainScript} is not there`);
  }
  console.log("Converged plan of that cluster");
  console.log(
    `  time            ${describe(
      plans.map(({ seconds }) => seconds),
      "s",
      2,
    )} (target: at most 2 s)`,
  );
  console.log(
    `  peak memory     ${describe(
      plans.map(({ megabytes }) => megabytes),
      "MB",
      0,
    )} (target: at most 150 MB)`,
  );
}
