import { kubekeel } from "../test/support/cluster.ts";
import { type Dialect, everyNode, fullShape, k3sInventory } from "../test/support/k3s/inventories.ts";
import { type K3sLab, startK3sLab } from "../test/support/k3s/lab.ts";
import { etcdMembers, mishaps, printJournals, readyNodes, starts } from "../test/support/k3s/probes.ts";
import { isRealK3s } from "../test/support/k3s/releases.ts";
import { describe } from "./measure.ts";

const dialects: readonly Dialect[] = ["k3s-ansible", "ansible-role-k3s"];

/** About the real one's size: checking and sending it is kubekeel's work. */
const binaryBytes = 70 * 2 ** 20;

/** In seconds. Whatever is not a server starting, from systemd's "Starting" to k3s's READY, counts as kubekeel's. */
interface Build {
  readonly total: number;
  readonly before: number;
  readonly between: number;
  readonly after: number;
}

const ownShare = ({ before, between, after }: Build): number => before + between + after;
const now = (): number => Number(process.hrtime.bigint()) / 1e6;

async function build(lab: K3sLab, dialect: Dialect): Promise<Build> {
  const options = await k3sInventory(lab, dialect);
  const began = now();
  const { status, stdout, stderr } = await kubekeel(["apply", "--yes"], options);
  const ended = now();
  if (status !== 0) throw new Error(`apply failed:\n${stdout}${stderr}`);
  await requireSound(lab);

  const [first, ...joiners] = await starts(lab, fullShape.servers, "k3s");
  let [between, ready] = [0, first.ready];
  for (const joiner of joiners) {
    between += Math.max(0, joiner.began - ready);
    ready = Math.max(ready, joiner.ready);
  }
  return {
    total: (ended - began) / 1000,
    before: (first.began - began) / 1000,
    between: between / 1000,
    after: (ended - ready) / 1000,
  };
}

async function requireSound(lab: K3sLab): Promise<void> {
  const [failures, members, ready] = await Promise.all([
    mishaps(lab, everyNode),
    etcdMembers(lab, "node1"),
    readyNodes(lab, "node1"),
  ]);
  if (failures.length > 0) throw new Error(`a join failed, or a unit restarted:\n${failures.join("\n")}`);
  if (members.join() !== fullShape.servers.join()) throw new Error(`etcd has the members ${members}`);
  if (ready.join() !== everyNode.join()) throw new Error(`only these nodes are Ready: ${ready}`);
}

/** The soak: each build is on blank hosts, and the first that is not flawless ends it. */
export async function benchK3s(count = 20): Promise<void> {
  console.log(`Three k3s servers and two agents, on ${isRealK3s ? "the real k3s" : "the stand-in"}`);
  const lab = await startK3sLab({ hosts: everyNode.length, binaryBytes });
  const builds: Build[] = [];
  try {
    for (let round = 0; round < count; round++) {
      if (round > 0) await Promise.all(everyNode.map(lab.wipe));
      const dialect = dialects[round % dialects.length];
      const built = await build(lab, dialect);
      builds.push(built);
      console.log(`  ${round + 1}. ${dialect}: ${built.total.toFixed(1)} s, own ${ownShare(built).toFixed(1)} s`);
    }
  } catch (error) {
    await printJournals(lab);
    throw error;
  } finally {
    await lab.down();
  }

  const figure = (part: (built: Build) => number): string => describe(builds.map(part), "s");
  console.log(`${count} builds in a row, with no failed join and no restart of a unit`);
  console.log(`  kubekeel apply            ${figure(({ total }) => total)}`);
  console.log(`  servers starting          ${figure((built) => built.total - ownShare(built))}`);
  console.log(`  kubekeel's own share      ${figure(ownShare)} (target: under 5 s)`);
  console.log(`    before the first server ${figure(({ before }) => before)}`);
  console.log(`    between servers         ${figure(({ between }) => between)}`);
  console.log(`    after the last          ${figure(({ after }) => after)}`);
}
