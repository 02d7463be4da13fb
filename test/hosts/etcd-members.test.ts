import { afterAll, beforeAll, expect, test } from "vitest";
import { apply, status } from "../../src/index.ts";
import { applied, etcdctl, onEach, processIds, refusal } from "../support/cluster.ts";
import { startLab, type TestLab } from "../support/lab.ts";
import { membershipChanges, nodes, underLoad, withMembers } from "../support/membership.ts";

// One cluster goes through all of these, in order.

let lab: TestLab;

beforeAll(async () => {
  lab = await startLab({ hosts: 5 });
  await applied(await withMembers(lab, nodes(1)));
});
afterAll(() => lab?.down());

const become = async (from: string, members: string[]) =>
  membershipChanges(await underLoad(lab, { from, members }, await withMembers(lab, members)));

async function lead(host: string, among: string[]) {
  const [{ members }] = (await status(await withMembers(lab, among))).etcd;
  const leader = members.find((member) => member.leader).host;
  await etcdctl(lab, leader, `move-leader ${members.find((member) => member.host === host).id}`);
}

test("one member becomes three, and then five, one learner at a time and with no restart", async () => {
  const before = await processIds(lab, nodes(1));
  expect(await become("node1", nodes(1, 2, 3))).toEqual(["join-etcd:node2", "join-etcd:node3"]);
  expect(await become("node1", nodes(1, 2, 3, 4, 5))).toEqual(["join-etcd:node4", "join-etcd:node5"]);
  expect(await processIds(lab, nodes(1))).toEqual(before);
});

test("removing most members is refused, and none goes without --prune", async () => {
  expect(await refusal(apply(await withMembers(lab, nodes(1, 2))))).toMatchObject([{ code: "removes-majority" }]);
  const { steps, events } = await applied({ ...(await withMembers(lab, nodes(1, 2, 3))), prune: false });
  expect(steps).toEqual([]);
  expect(events.filter(({ type }) => type === "warning")).toMatchObject([
    { problem: { code: "left-inventory", cause: expect.stringContaining("node4") } },
  ]);
});

test("five become three, the leader leaving last, and the hosts that left keep their data and no key", async () => {
  await lead("node4", nodes(1, 2, 3, 4, 5));
  const addresses = nodes(5, 4).map((host) => `expel-etcd:${lab.host(host).address}`);
  expect(await become("node1", nodes(1, 2, 3))).toEqual(addresses);
  const left =
    "ls /var/lib/etcd; find /etc /var/lib -maxdepth 4 -name 'ca-key.pem' -o -name record.json; pgrep -x etcd || true";
  for (const found of await onEach(lab, nodes(4, 5), left)) expect(found).toMatch(/^member\.removed-\S+$/);
});

test("the first host, wiped while it leads, is replaced in one run", async () => {
  await lead("node1", nodes(1, 2, 3));
  const options = { ...(await withMembers(lab, nodes(1, 2, 3))), prune: false };
  const run = await underLoad(lab, { from: "node2", members: nodes(1, 2, 3) }, options, async () => {
    await lab.wipe("node1");
    return applied(options);
  });
  expect(membershipChanges(run)).toEqual(["expel-etcd:node1", "join-etcd:node1"]);
});

test("the first host, dead, gives way to another: the dead one out before the new one in", async () => {
  const members = nodes(4, 2, 3);
  const options = await withMembers(lab, members);
  const run = await underLoad(lab, { from: "node2", members }, options, async () => {
    await lab.crash(["node1"]);
    expect(await refusal(apply({ ...options, prune: false }))).toMatchObject([
      { code: "left-inventory", fix: expect.stringContaining("--prune") },
    ]);
    return applied(options);
  });
  expect(membershipChanges(run)).toEqual([`expel-etcd:${lab.host("node1").address}`, "join-etcd:node4"]);
});
