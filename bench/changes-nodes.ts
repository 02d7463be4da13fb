import type { RunEvent } from "../src/index.ts";
import { startLab, type TestLab } from "../test/support/lab.ts";
import { builtCommand, describe, rounds } from "./measure.ts";

const kubekeel = [process.execPath, builtCommand];
const controlPlane = ["node1", "node2", "node3"];

async function timeApply(lab: TestLab, workers: readonly string[]) {
  const groups = { etcd: controlPlane, kube_control_plane: controlPlane, kube_node: workers };
  const inventory = await lab.writeInventory(groups, { ansible_user: "root" });
  const started = performance.now();
  const flags = ["-i", inventory, "--mirror", lab.mirror, "--yes", "--json"];
  const { status, stdout, stderr } = await lab.run([...kubekeel, "apply", ...flags]);
  const seconds = (performance.now() - started) / 1000;
  if (status !== 0) throw new Error(`apply failed:\n${stdout}${stderr}`);
  const events: RunEvent[] = stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  return { seconds, steps: events.filter((event) => event.type === "step-done") };
}

export async function benchNodes(): Promise<void> {
  const lab = await startLab({ hosts: controlPlane.length + rounds, kubernetes: true });
  try {
    const workers = lab.hosts.slice(controlPlane.length).map(({ name }) => name);
    await timeApply(lab, []);
    const runs = [];
    for (let count = 1; count <= rounds; count++) runs.push(await timeApply(lab, workers.slice(0, count)));

    const { steps } = runs[rounds - 1];
    const elsewhere = steps.filter(({ host, id }) => host !== workers[rounds - 1] && id !== "ready");
    console.log("Adding a worker to three control-plane hosts, until it is Ready and runs kube-proxy");
    console.log(
      `  kubekeel apply  ${describe(
        runs.map(({ seconds }) => seconds),
        "s",
      )} (target: at most 15 s)`,
    );
    console.log(`  on other hosts  ${[...new Set(elsewhere.map(({ summary }) => summary))].join("; ") || "nothing"}`);
    console.log("  the last run's steps, which overlap");
    for (const { id, durationMs } of steps.filter((step) => !elsewhere.includes(step)))
      console.log(`    ${id.replace(/:.*/, "").padEnd(20)}${(durationMs / 1000).toFixed(1)} s`);
  } finally {
    await lab.down();
  }
}
