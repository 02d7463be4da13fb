import { join, resolve } from "node:path";
import { startLab } from "../test/support/lab.ts";
import { startWriter } from "../test/support/writer.ts";

const kubekeel = [process.execPath, join(resolve(import.meta.dirname, ".."), "dist/cli.js")];

/** With etcd's default timings, under a writing client. Each time is that of the whole command. */
export async function benchMembers(): Promise<void> {
  const lab = await startLab({ hosts: 4 });
  const apply = async (etcd: readonly string[]): Promise<string> => {
    const inventory = await lab.writeInventory({ etcd });
    const started = performance.now();
    const command = [...kubekeel, "apply", "-i", inventory, "--mirror", lab.mirror, "--prune", "--yes"];
    const { status, stderr } = await lab.run(command);
    if (status !== 0) throw new Error(stderr);
    return `${((performance.now() - started) / 1000).toFixed(1)} s`;
  };
  try {
    const members = ["node1", "node2", "node3"];
    await apply(members);
    const writer = await startWriter(lab);
    console.log("replacing one of three members (target 20 s)");
    for (const host of members) {
      await lab.wipe(host);
      await writer.progresses();
      console.log(`  ${host}, wiped: ${await apply(members)}`);
    }
    await lab.crash(["node1"]);
    await writer.progresses();
    console.log(`  node1, dead, by a new host: ${await apply(["node2", "node3", "node4"])}`);
    console.log(`  ${(await writer.finish(["node2", "node3", "node4"])).acknowledged} writes, none lost\n`);
  } finally {
    await lab.down();
  }
}
