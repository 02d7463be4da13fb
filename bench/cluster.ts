import { mkdir, symlink } from "node:fs/promises";
import { join } from "node:path";
import type { TestLab } from "../test/support/lab.ts";
import { byTurns, describe, measured, median, onFreshHosts, rounds, row, secondsOf, timed } from "./measure.ts";
import { asRoot, loginToAll, reportPlan, withSlowLink } from "./ssh.ts";

/** It is given the mirror, and finds the hosts' key in `$LAB/id`. */
const plainScript = process.env.KUBEKEEL_BENCH_SCRIPT ?? join(import.meta.dirname, "baseline/plain-cluster.sh");
const fiveHosts = { hosts: 5, kubernetes: true } as const;
const plansPerRound = 3;

/** With none of the programs that the script does without. */
async function withKubekeel(lab: TestLab) {
  const controlPlane = ["node1", "node2", "node3"];
  const inventory = await lab.writeInventory(
    { etcd: controlPlane, kube_control_plane: controlPlane, kube_node: ["node4", "node5"] },
    { ...asRoot, loadbalancer_apiserver_localhost: false },
  );
  const sentBefore = await lab.bytesSent();
  const build = await measured(lab, ["apply", "-i", inventory, "--mirror", lab.mirror, "--yes"]);
  const sent = (await lab.bytesSent()) - sentBefore;

  const plan = (port = 22) =>
    measured(lab, ["plan", "-i", inventory, "--detailed-exitcode", "-e", `ansible_port=${port}`]);
  const [fast, slow] = await withSlowLink(lab, 100, (ports) =>
    byTurns(
      plansPerRound,
      () => plan(ports.fast),
      () => plan(ports.slow),
    ),
  );
  const [plans, logins] = await byTurns(plansPerRound, plan, () => loginToAll(lab, 5));
  return { ...build, sent, plans, logins, fast, slow };
}

async function withPlainScript(lab: TestLab) {
  const keys = join(lab.scratch, "keys");
  await mkdir(keys);
  await symlink(lab.files.privateKey, join(keys, "id"));
  const versions = Object.entries(lab.settings).filter(([name]) => name.endsWith("_version"));
  const variables = [`LAB=${keys}`, ...versions.map((pair) => pair.join("="))];
  const sentBefore = await lab.bytesSent();
  const { seconds } = await timed(lab, ["env", ...variables, "bash", plainScript, lab.mirror]);
  return { seconds, sent: (await lab.bytesSent()) - sentBefore };
}

export async function benchCluster(): Promise<void> {
  const [builds, baselines] = await byTurns(
    rounds,
    () => onFreshHosts(fiveHosts, withKubekeel),
    () => onFreshHosts(fiveHosts, withPlainScript),
  );
  const sentBy = (runs: readonly { sent: number }[]) => `${(median(runs.map(({ sent }) => sent)) / 1e6).toFixed(0)} MB`;
  const all = (name: "plans" | "logins" | "fast" | "slow") =>
    builds.flatMap((build): { seconds: number }[] => build[name]);

  console.log("Five hosts, from bare to Ready with DNS up");
  row("kubekeel apply", describe(secondsOf(builds), "s"));
  row("plain script", describe(secondsOf(baselines), "s"));
  row("ratio", (median(secondsOf(builds)) / median(secondsOf(baselines))).toFixed(2), "at most 0.7");
  row("sent by the operator", `${sentBy(builds)}, against the script's ${sentBy(baselines)}`);
  row(
    "peak memory",
    describe(
      builds.map(({ megabytes }) => megabytes),
      "MB",
      0,
    ),
  );

  console.log("Converged plan of that cluster");
  reportPlan(all("plans"), all("logins"));
  row("through a relay", describe(secondsOf(all("fast")), "s", 2));
  row("with 100 ms added", describe(secondsOf(all("slow")), "s", 2));
  row("difference", `${(median(secondsOf(all("slow"))) - median(secondsOf(all("fast")))).toFixed(2)} s`, "at most 3 s");
}
