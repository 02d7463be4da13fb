import { existsSync } from "node:fs";
import { mkdir, symlink } from "node:fs/promises";
import { join, resolve } from "node:path";
import { startLab, type TestLab } from "../test/support/lab.ts";
import { describe, measured, median, timed } from "./measure.ts";

const root = resolve(import.meta.dirname, "..");

/** A shell script that builds the same cluster with no checks. It is no part of the project. */
const plainScript = process.env.KUBEKEEL_BENCH_SCRIPT ?? resolve(root, "../shared/lab/by-hand");
const rounds = Number(process.env.KUBEKEEL_BENCH_ROUNDS ?? 3);
const plansPerRound = 5;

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
  const { seconds } = await measured(lab, ["apply", "-i", inventory, "--mirror", lab.mirror, "--yes"]);
  const plans = [];
  for (let run = 0; run < plansPerRound; run++) {
    plans.push(await measured(lab, ["plan", "-i", inventory, "--detailed-exitcode"]));
  }
  return { seconds, plans };
}

async function withPlainScript(lab: TestLab): Promise<number> {
  const keys = join(lab.scratch, "keys");
  await mkdir(keys);
  await symlink(lab.files.privateKey, join(keys, "id"));
  return (await timed(lab, ["env", `LAB=${keys}`, "bash", plainScript, lab.mirror])).seconds;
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
