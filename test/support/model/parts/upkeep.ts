import { planDefrag } from "../../../../src/cluster/defrag.ts";
import { observeCluster } from "../../../../src/cluster/observe.ts";
import { readRecordedEtcd } from "../../../../src/cluster/recorded-etcd.ts";
import { planRestart } from "../../../../src/cluster/restart/plan.ts";
import { predecessorsOf } from "../../../../src/engine/step.ts";
import type { ModelCluster } from "../cluster.ts";
import { flagsOf } from "../commands.ts";
import { describeProblems, describeRun } from "../describe.ts";
import { type Answering, needQuorum, refuse, statusOf } from "../etcd-api.ts";
import type { Part } from "../parts.ts";
import { stage } from "../stage.ts";
import type { World } from "../world.ts";

/** In MB. Each cluster's members hold the same keys and history, in files of their own. */
interface Space {
  readonly keys: number;
  readonly history: number;
  readonly file: number;
  readonly defragmented: Readonly<Record<string, number>>;
  readonly alarm: boolean;
  readonly compactedAt?: string;
}

const spaceOf = (world: World) => world.notes.get("space") as Space | undefined;
const change = (world: World, more: Partial<Space>) => world.notes.set("space", { ...spaceOf(world), ...more });
const isMain = ({ raft }: Answering) => raft.unit === "etcd";

export const etcdCalls: Part["etcdCalls"] = {
  "Maintenance/Status"(answering) {
    const status = statusOf(answering);
    if (answering.world.notes.get("corrupt")) return { ...status, errors: ["memberID:1 alarm:CORRUPT "] };
    const space = isMain(answering) && spaceOf(answering.world);
    if (!space) return status;
    return {
      ...status,
      dbSize: String((space.defragmented[answering.peer.id] ?? space.file) * 1e6),
      dbSizeInUse: String((space.keys + space.history) * 1e6),
      errors: [...status.errors, ...(space.alarm ? ["memberID:1 alarm:NOSPACE "] : [])],
    };
  },

  "KV/Compact"(answering, { revision }) {
    needQuorum(answering);
    if (spaceOf(answering.world)?.compactedAt === revision) refuse("mvcc: required revision has been compacted");
    change(answering.world, { history: 0, compactedAt: revision });
    stage.run?.note("compacted", answering.raft.unit);
    return {};
  },

  "Maintenance/Defragment"(answering) {
    const { world, raft, peer } = answering;
    // To its clients, a member that is being defragmented is as good as down.
    stage.run?.rules.checkRestart(peer.host, raft.unit);
    stage.run?.note(`defragmented ${raft.unit} on`, peer.host.name);
    const space = isMain(answering) && spaceOf(world);
    if (space) change(world, { defragmented: { ...space.defragmented, [peer.id]: space.keys + space.history } });
    return {};
  },

  "Maintenance/Alarm"(answering, { action }) {
    needQuorum(answering);
    if (action === 0) return { alarms: spaceOf(answering.world)?.alarm ? [{ memberId: "1", alarm: 1 }] : [] };
    change(answering.world, { alarm: false });
    stage.run?.note("cleared the alarm of", answering.raft.unit);
    return {};
  },
};

export const handlers: Part["handlers"] = (run, host) => ({
  async reboot() {
    for (const service of host.services.keys()) if (host.isUp(service)) run.rules.checkRestart(host, service);
    // Its connection stays: that part of a reboot is tested on real hosts.
    for (const service of host.services.keys()) host.update(service, { phase: "stopped" });
    run.afterChange();
    for (const [service, { enabled }] of host.services) if (enabled) host.update(service, { phase: "launched" });
    run.note("rebooted", host.name);
  },
});

/** Every step, since here the harmless ones are in order too. What a step waits for is named if it is not the one above. */
function describeOrder(steps): string[] {
  return steps.map((step, index) => {
    const after = predecessorsOf(step).join(" ");
    const marks = [
      step.outage && "(outage)",
      index > 0 && after !== steps[index - 1].id && ` after ${after || "nothing"}`,
    ];
    return [step.id, ...marks.filter(Boolean)].join(" ");
  });
}

/** `--quiet` leaves the plan out, and `--kill-after STEP` dies once that step has done something. */
async function play(cluster: ModelCluster, fleet, { steps, notes }, words: readonly string[], observation?) {
  const victim = words.includes("--kill-after") && words[words.indexOf("--kill-after") + 1];
  const { run, failures } = await cluster.perform(fleet, steps, observation, {
    killsAfter: (_, step) => step.id === victim,
  });
  const shown = words.includes("--quiet") ? [] : [...describeOrder(steps), ...notes];
  return [...shown, ...describeRun(run), ...describeProblems("failed", failures)];
}

export const commands: Part["commands"] = {
  /** `kubekeel restart` */
  async roll(cluster, ...words) {
    const fleet = await cluster.fleet(flagsOf(words));
    const observation = await observeCluster(fleet);
    return play(cluster, fleet, planRestart(observation, words.includes("--reboot")), words, observation);
  },

  async defrag(cluster, ...words) {
    const fleet = await cluster.fleet(flagsOf(words));
    return play(cluster, fleet, planDefrag((await readRecordedEtcd(fleet)).clusters, fleet.chosen), words);
  },

  /** `corrupt-alarm on|off`, as etcd's own check and `etcdctl alarm disarm` do. */
  "corrupt-alarm"({ world }, state) {
    world.notes.set("corrupt", state === "on");
  },

  /** `fill KEYS HISTORY FILE`, in MB, raises the main cluster's alarm. */
  fill({ world }, keys, history, file) {
    const sizes = { keys: Number(keys), history: Number(history), file: Number(file) };
    world.notes.set("space", { ...sizes, defragmented: {}, alarm: true });
  },
};
