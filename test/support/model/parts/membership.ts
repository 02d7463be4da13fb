import { following, raftOf } from "../etcd.ts";
import { addByHand } from "../etcdctl.ts";
import type { Part } from "../parts.ts";

export const commands: Part["commands"] = {
  /** The list that the cluster has committed. */
  members({ world }, unit = "etcd") {
    const raft = [...world.rafts.values()].find((one) => one.unit === unit);
    const heard = following(world, raft).map(({ id }) => id);
    return raft.members.map(({ id, name, peerUrls, isLearner }) =>
      ["member", name || "(unstarted)", peerUrls, isLearner && "learner", !heard.includes(id) && "silent"]
        .filter(Boolean)
        .join(" "),
    );
  },
  /** `add-by-hand THROUGH HOST learner|voter`: `etcdctl member add`, and nothing after it. */
  "add-by-hand"({ world }, through, name, kind) {
    addByHand(world, raftOf(world, world.host(through), "etcd"), world.host(name), kind === "learner");
  },
  /** `renumber HOST ADDRESS`: its old address is gone. */
  renumber({ world }, name, address) {
    world.host(name).address = address;
    world.settle();
  },
};
