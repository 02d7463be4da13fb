import { startLab } from "../test/support/lab.ts";
import { startWriter } from "../test/support/writer.ts";
import { measured } from "./measure.ts";

/** With etcd's default timings, under a writing client. Each time is that of the whole command. */
export async function benchMembers(): Promise<void> {
  const lab = await startLab({ hosts: 4 });
  const apply = async (etcd: readonly string[]): Promise<string> => {
    const inventory = await lab.writeInventory({ etcd });
    const { seconds } = await measured(lab, ["apply", "-i", inventory, "--mirror", lab.mirror, "--prune", "--yes"]);
    return `${seconds.toFixed(1)} s`;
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
