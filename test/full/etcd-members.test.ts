import { appendFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { applied, etcdctl, inventoryOf, onEach, watchCommand } from "../support/cluster.ts";
import { startLab, type TestLab } from "../support/lab.ts";
import { membershipChanges, nodes, underLoad, withMembers } from "../support/membership.ts";

// One pair of clusters, main and events, goes through all of these, in order.

const withEvents = { etcd_events_cluster_enabled: true };
const members = nodes(1, 2, 3);

let lab: TestLab;

beforeAll(async () => {
  lab = await startLab({ hosts: 5 });
  await applied(await withMembers(lab, nodes(1), withEvents));
});
afterAll(() => lab?.down());

const peerUrl = (host: string) => `https://${lab.host(host).address}:2380`;
const listed = () => etcdctl(lab, "node1", "member list");

/** etcd refuses a new member for five seconds after any has connected. */
const addByHand = (args: string) =>
  expect.poll(() => etcdctl(lab, "node1", `member add ${args}`), { timeout: 60_000, interval: 500 }).toContain("added");

test("a run that is killed in the middle of a join, twice, is finished by the next", async () => {
  const options = await withMembers(lab, members, withEvents);
  const killAt = (waitingFor: string) =>
    watchCommand(options, (event, child) => {
      if (event.id?.startsWith("join-etcd:") && event.waitingFor === waitingFor) child.kill("SIGKILL");
    });
  await underLoad(lab, { from: "node1", members }, options, async () => {
    expect((await killAt("it to be listed")).status).toBe(null);
    expect(await listed()).toMatch(/, true$/m);
    expect((await killAt("the promotion to be listed")).status).toBe(null);
    await applied(options);
  });
});

test("a learner and a voter that were added by hand and never started are cleared", async () => {
  const options = { ...(await withMembers(lab, members, withEvents)), prune: false };
  const run = await underLoad(lab, { from: "node1", members }, options, async () => {
    await addByHand(`stuck --learner --peer-urls=${peerUrl("node4")}`);
    await addByHand(`half --peer-urls=${peerUrl("node5")}`);
    return applied(options);
  });
  expect(membershipChanges(run)).toHaveLength(2);
});

test("with all members stopped and the data of one lost, the others start together and it joins anew", async () => {
  const options = await withMembers(lab, members, withEvents);
  await underLoad(lab, { from: "node1", members }, options, async () => {
    await Promise.all(
      members.map((host) =>
        lab.exec(
          host,
          "systemctl kill -s STOP etcd; systemctl stop --no-block etcd etcd-events; systemctl kill -s KILL etcd; systemctl stop etcd etcd-events",
        ),
      ),
    );
    await lab.exec("node2", "rm -r /var/lib/etcd/member");
    expect(membershipChanges(await applied(options))).toEqual(["expel-etcd:node2", "join-etcd:node2"]);
  });
});

test("a member changes its address and its name, and keeps its ID", async () => {
  const address = lab.host("node3").address.replace(/\d+$/, "203");
  await lab.exec(
    "node3",
    `ip address add ${address}/24 dev "$(ip -o -4 address show scope global | awk '{ print $2; exit }')"`,
  );
  const options = await withMembers(lab, members, withEvents);
  await appendFile(join(options.inventory, "hosts.ini"), `node3 etcd_address=${address} etcd_member_name=third\n`);
  const [, id] = /^(\w+), started, node3,/m.exec(await listed());
  await underLoad(lab, { from: "node1", members, moreAddresses: [address] }, options);
  expect(await listed()).toContain(`${id}, started, third, https://${address}:2380, https://${address}:2379`);

  await underLoad(lab, { from: "node1", members }, await withMembers(lab, members, withEvents));
  const names = await lab.exec(
    "node3",
    "openssl x509 -noout -ext subjectAltName -in /etc/ssl/etcd/ssl/member-node3.pem",
  );
  expect(names).not.toContain(address);
});

test("members move off hosts that stay in the inventory, which lose the CA's key and keep their data", async () => {
  const moved = nodes(3, 4, 5);
  const groups = { etcd: moved, etcd_clients: nodes(1, 2) };
  const options = { ...(await inventoryOf(lab, groups, withEvents)), prune: true };
  const run = await underLoad(lab, { from: "node3", members: moved }, options);
  for (const unit of ["etcd", "etcd-events"]) {
    const kinds = membershipChanges(run, unit).map((id) => id.replace(/-.*/, ""));
    expect(kinds).toEqual(["join", "join", "expel", "expel"]);
  }
  const left = "ls /var/lib/etcd /etc/ssl/etcd/ssl | xargs; pgrep -x etcd || true";
  for (const found of await onEach(lab, nodes(1, 2), left)) {
    expect(found).toMatch(/^\S+ ca\.pem node-node\d-key\.pem node-node\d\.pem \S+ member\.removed-\S+$/);
  }
});
