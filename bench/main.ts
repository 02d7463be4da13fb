import { availableParallelism, cpus } from "node:os";
import { benchNodes } from "./changes-nodes.ts";
import { benchCluster } from "./cluster.ts";
import { benchInventory } from "./inventory.ts";

const benchmarks: Record<string, () => Promise<void>> = {
  inventory: benchInventory,
  cluster: benchCluster,
  nodes: benchNodes,
};
const named = process.argv.slice(2);
if (named.some((name) => !(name in benchmarks))) {
  console.error(`usage: npm run bench -- [${Object.keys(benchmarks).join("|")}]...`);
  process.exit(1);
}

console.log(`${availableParallelism()} x ${cpus()[0]?.model}, Node.js ${process.version}\n`);
for (const name of named.length > 0 ? named : Object.keys(benchmarks)) await benchmarks[name]();
