import { apply, restart } from "../src/index.ts";
import { startLab, type TestLab } from "../test/support/lab.ts";
import { startWriter } from "../test/support/writer.ts";
import { rounds } from "./measure.ts";

const members = ["node1", "node2", "node3"];

/** As API servers do, a client holds a watch on each member. It comes back by itself after a restart. */
async function holdWatches(lab: TestLab): Promise<void> {
  for (const host of members) {
    await lab.exec(host, "systemd-run --quiet --unit watcher -p EnvironmentFile=/etc/etcd.env etcdctl watch idle");
  }
}

async function measure(lab: TestLab, inventory: string, title: string): Promise<void> {
  const runs = [];
  for (let round = 0; round < rounds; round++) {
    const writer = await startWriter(lab, members, { pauseMs: 5 });
    try {
      const { durationMs } = await restart({ inventory, env: process.env });
      runs.push({ durationMs, ...(await writer.finish(members)) });
    } finally {
      await writer.stop();
    }
  }
  console.log(title);
  console.log(`  longest write stall  ${runs.map((run) => run.longestStallMs).join(", ")} ms (target: under 1000)`);
  console.log(`  whole restart        ${runs.map((run) => (run.durationMs / 1000).toFixed(1)).join(", ")} s`);
  console.log(`  writes, none lost    ${runs.map((run) => run.acknowledged).join(", ")}`);
}

/** With etcd's default timings, and a client that gives up on a member after 400 ms. */
export async function benchRestart(): Promise<void> {
  const lab = await startLab({ hosts: 3 });
  try {
    const inventory = await lab.writeInventory({ etcd: members });
    await apply({ inventory, mirror: lab.mirror, cacheDir: lab.scratch, env: process.env });
    await measure(lab, inventory, "Rolling restart of three etcd members");
    await holdWatches(lab);
    await measure(lab, inventory, "The same, with a watch held on each member");
  } finally {
    await lab.down();
  }
}
