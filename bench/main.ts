import { availableParallelism, cpus } from "node:os";
import { benchBackup } from "./backup.ts";
import { benchMembers } from "./changes-members.ts";
import { benchNodes } from "./changes-nodes.ts";
import { benchRestart } from "./changes-restart.ts";
import { benchCluster } from "./cluster.ts";
import { benchEtcd } from "./etcd.ts";
import { benchCertificates, benchFleet } from "./fleet.ts";
import { benchInventory } from "./inventory.ts";
import { benchK3s } from "./k3s.ts";
import { benchPlanning } from "./planning.ts";
import { benchStart } from "./start.ts";

const benchmarks: Record<string, (count?: number) => Promise<void>> = {
  start: benchStart,
  inventory: benchInventory,
  planning: benchPlanning,
  cluster: benchCluster,
  etcd: benchEtcd,
  certificates: benchCertificates,
  fleet: benchFleet,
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
