import "../../support/model/simulation/paper-pki.ts";
import { expect, test } from "vitest";
import { ModelCluster } from "../../support/model/cluster.ts";
import { dataOf } from "../../support/model/etcd.ts";
import { answerEtcd } from "../../support/model/etcd-api.ts";
import { Rules } from "../../support/model/rules.ts";

// The simulation is worth only as much as the model is strict.

const log = "/var/lib/etcd/member/wal";

async function threeMembers() {
  const { world } = await ModelCluster.built({ groups: { etcd: ["a", "b", "c"] }, variables: {} });
  const [a, b, c] = world.all();
  const ask = (method, request) => {
    try {
      answerEtcd(world, a, { host: "a", address: a.address, port: 2379 }, `Cluster/${method}`, request);
      return "done";
    } catch (error) {
      return error.problems[0].cause.replace("etcdserver: ", "");
    }
  };
  const add = (number) => ask("MemberAdd", { peerUrls: [`https://192.0.2.${number}:2380`], isLearner: true });
  const set = (host, phase) => {
    host.update("etcd", { phase });
    world.settle();
  };
  return { world, a, b, c, ask, add, set };
}

test("a member is added only once all voters have been connected for five seconds, and one learner at a time", async () => {
  const { world, c, ask, add, set } = await threeMembers();
  set(c, "stopped");
  expect(add(9)).toBe("unhealthy cluster");
  set(c, "launched");
  world.pass(4_000);
  expect(add(9)).toBe("unhealthy cluster");
  world.pass(1_000);
  expect([add(9), add(9), add(10)]).toEqual([
    "done",
    "Peer URLs already exists",
    "too many learner members in cluster",
  ]);
  const { id } = [...world.rafts.values()][0].members.at(-1);
  expect(ask("MemberPromote", { id })).toBe("can only promote a learner member which is in sync with leader");
});

test("with one voter down only that one can be removed, and it never comes back", async () => {
  const { b, c, ask, set } = await threeMembers();
  const remove = (host) => ask("MemberRemove", { id: dataOf(host, "etcd").memberId });
  set(c, "stopped");
  expect([remove(b), remove(c), remove(c)]).toEqual(["unhealthy cluster", "done", "member not found"]);
  set(c, "launched");
  expect(c.isUp("etcd")).toBe(false);
});

test("a member that starts from an old copy of its data can cost acknowledged writes", async () => {
  const { world, a, b, c, set } = await threeMembers();
  const old = b.etcdData.get(log);
  set(c, "stopped");
  set(b, "stopped");
  set(a, "stopped");
  b.etcdData.set(log, old);
  set(b, "launched");
  set(c, "launched");
  expect(world.breaches).toEqual([
    expect.stringMatching(/under its old ID/),
    expect.stringMatching(/lost acknowledged/),
  ]);
});

test("deleted data is noticed", async () => {
  const { world, c } = await threeMembers();
  const rules = new Rules(world, []);
  c.etcdData.clear();
  rules.checkWorld();
  expect(rules.breaches).toEqual([expect.stringMatching(/on c was deleted/)]);
});
