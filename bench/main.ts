import { availableParallelism, cpus } from "node:os";
import { benchBackup } from "./backup.ts";
import { benchMembers } from "./changes-members.ts";
import { benchNodes } from "./changes-nodes.ts";
import { benchRestart } from "./changes-restart.ts";
import { benchCluster } from "./cluster.ts";
import { benchInventory } from "./inventory.ts";
import { benchK3s } from "./k3s.ts";

const benchmarks: Record<string, (count?: number) => Promise<void>> = {
  inventory: benchInventory,
  cluster: benchCluster,
  members: benchMembers,
  nodes: benchNodes,
  restart: benchRestart,
  backup: benchBackup,
  k3s: benchK3s,
};
const named = process.argv.slice(2);
if (named.some((name) => !(name in benchmarks) && !/^k3s=[1-9]\d*$/.test(name))) {
  console.error(`usage: npm run bench -- [${Object.keys(benchmarks).join("|")}|k3s=BUILDS]...`);
  process.exit(1);
}

console.log(`${availableParallelism()} x ${cpus()[0]?.model}, Node.js ${process.version}\n`);
for (const word of named.length > 0 ? named : Object.keys(benchmarks)) {
  const [name, count] = word.split("=");
  await benchmarks[name](count ? Number(count) : undefined);
}
