import type { TestLab } from "../test/support/lab.ts";
import { playbook, reportAgainstAnsible } from "./ansible.ts";
import { byTurns, describe, measured, median, onFreshHosts, rounds, row, secondsOf } from "./measure.ts";
import { asRoot, loginToAll, reportPlan } from "./ssh.ts";

/** Three members, and the rest of the first `count` hosts as their clients. */
function inventoryOf(lab: TestLab, count: number): Promise<string> {
  return lab.writeInventory({ etcd: lab.hosts.slice(0, 3), etcd_clients: lab.hosts.slice(3, count) }, asRoot);
}

const build = (lab: TestLab, inventory: string) =>
  measured(lab, ["apply", "-i", inventory, "--mirror", lab.mirror, "--yes"]);

export async function benchFleet(): Promise<void> {
  await onFreshHosts({ hosts: 100 }, async (lab) => {
    const [ten, fifty, hundred] = await Promise.all([10, 50, 100].map((count) => inventoryOf(lab, count)));
    const plan = (inventory: string) => () => measured(lab, ["plan", "-i", inventory, "--detailed-exitcode"]);
    const built = await build(lab, hundred);
    const [ofTen, ofFifty, ofHundred, logins] = await byTurns(rounds, plan(ten), plan(fifty), plan(hundred), () =>
      loginToAll(lab, 50),
    );
    console.log("Converged plan of 50 hosts");
    reportPlan(ofFifty, logins);
    console.log("Converged plan of 100 hosts");
    row("10 hosts", describe(secondsOf(ofTen), "s", 2));
    row("100 hosts", describe(secondsOf(ofHundred), "s", 2));
    row("ratio", (median(secondsOf(ofHundred)) / median(secondsOf(ofTen))).toFixed(1), "at most 12");
    row(
      "peak memory",
      describe(
        ofHundred.map(({ megabytes }) => megabytes),
        "MB",
        0,
      ),
      "under 300 MB",
    );
    row("their first apply", `${built.seconds.toFixed(1)} s, ${built.megabytes.toFixed(0)} MB`);
  });
}

export async function benchCertificates(): Promise<void> {
  await onFreshHosts({ hosts: 50 }, async (lab) => {
    const inventory = await inventoryOf(lab, 50);
    await build(lab, inventory);
    const [own, theirs] = await byTurns(
      rounds,
      () => measured(lab, ["certs", "renew", "-i", inventory, "--yes"]),
      () => playbook(lab, "certificates.yml", inventory, { renew: true }),
    );
    console.log("Certificates checked, issued and delivered for 50 hosts");
    reportAgainstAnsible(own, theirs, 20);
  });
}
