import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { apply, plan, status } from "../../src/index.ts";
import {
  applied,
  changed,
  closePort,
  converged,
  etcdctl,
  fileStamps,
  healthy,
  inventoryOf,
  kubekeel,
  members,
  type Options,
  onEach,
  patience,
  processIds,
  refusal,
  runningWith,
} from "../support/cluster.ts";
import { startLab, type TestLab } from "../support/lab.ts";

const client = "node4";
const snapshots = "/var/backups/kubekeel";

let lab: TestLab;
/** What the cluster runs with. A test that changes it for good assigns it. */
let options: Options;

beforeAll(async () => {
  lab = await startLab({ hosts: 4 });
  options = await inventoryOf(lab, { etcd: members, etcd_clients: [client] });
  await applied({ ...options, reviewed: await plan(options) });
});
afterAll(() => lab?.down());

/** Writes through each member in turn. The function it returns stops it, and gives the keys that were acknowledged. */
function startWriter() {
  const output = lab.exec(
    client,
    `cd /etc/ssl/etcd/ssl; addresses=(${members.map((host) => lab.host(host).address).join(" ")})
    for ((n = 0; ; n++)); do
      [[ ! -e /run/stop-writing ]] || break
      answer=$(curl -s -m 5 --cacert ca.pem --cert node-node4.pem --key node-node4-key.pem \
        -d '{"key": "'$(printf written/$n | base64)'"}' https://\${addresses[n % 3]}:2379/v3/kv/put) || true
      [[ $answer != *'"revision"'* ]] || echo written/$n
      sleep 0.05
    done`,
  );
  return async () => {
    await lab.exec(client, "touch /run/stop-writing");
    return (await output).split("\n");
  };
}

async function refusalThatChangesNothing(refused: Options, hosts = members) {
  const before = await Promise.all([fileStamps(lab, hosts), processIds(lab, hosts)]);
  const problems = await refusal(apply(refused));
  expect(await Promise.all([fileStamps(lab, hosts), processIds(lab, hosts)])).toEqual(before);
  return problems;
}

async function restartedSince(before: readonly string[]) {
  const after = await processIds(lab);
  return members.filter((_, index) => after[index] !== before[index]);
}

test("a saved plan runs only on the hosts and settings that it was made from", async () => {
  const file = join(lab.scratch, "plan.yml");
  const save = async () => expect(await kubekeel(["plan", "--out", file], options)).toMatchObject({ status: 0 });
  const run = (...more) => kubekeel(["apply", file, "--yes", ...more], options);
  const stale = (cause) => ({ status: 1, stderr: expect.stringMatching(`plan-stale.*${cause}`) });
  await lab.exec(client, "rm /etc/ssl/etcd/ssl/node-node4{,-key}.pem");
  await save();
  expect(await readFile(file, "utf8")).toContain("node-node4-key.pem");
  expect(await run("-e", "etcd_election_timeout=4000")).toMatchObject(stale("settings"));
  await lab.exec("node2", "touch -d yesterday /etc/etcd.env");
  expect(await run()).toMatchObject(stale("node2"));

  await save();
  expect(await run("-v")).toMatchObject({ status: 0, stdout: expect.stringContaining("Critical path:") });
  expect(await run()).toMatchObject(stale(client));
  await converged(options);
  expect((await kubekeel(["status", "--prometheus"], options)).stdout).toMatch(/^kubekeel_healthy\{.*\} 1$/m);
});

describe("a changed setting", () => {
  test("rolls after a snapshot, one member at a time and the leader last, and loses no write", async () => {
    const { id } = (await healthy(options)).etcd[0].members[0];
    const endpoints = members.map((host) => `https://${lab.host(host).address}:2379`).join(",");
    await lab.exec("node1", `set -a; . /etc/etcd.env; ETCDCTL_ENDPOINTS=${endpoints} etcdctl move-leader ${id}`);
    await etcdctl(lab, "node1", "put early value");
    const { cluster } = JSON.parse(await lab.exec("node1", "cat /var/lib/kubekeel/record.json"));
    const older = [1, 2, 3, 4, 5].map((day) => `etcd-${cluster.id}-2020010${day}T000000.000Z.db`);
    const unrelated = "etcd-of-an-earlier-cluster-20190101T000000.000Z.db";
    await onEach(
      lab,
      members,
      `mkdir -p ${snapshots}; cd ${snapshots}; touch -d 2020-01-06 ${older.join(" ")} ${unrelated}`,
    );

    const stopWriter = startWriter();
    await expect.poll(() => etcdctl(lab, "node1", "get --prefix --keys-only written/"), patience).not.toBe("");
    options = changed(options, { etcd_snapshot_count: 5000 });
    const { steps, events } = await applied(options);
    const acknowledged = await stopWriter();

    const disruptive = steps.filter(({ id }) => /^(snapshot|restart)-/.test(id));
    expect(disruptive.map(({ id, outage }) => [id, outage])).toEqual(
      ["snapshot-etcd:node2", "restart-etcd:node2", "restart-etcd:node3", "restart-etcd:node1"].map((id) => [
        id,
        false,
      ]),
    );
    const edges = events.filter(({ type }) => type === "step-started" || type === "step-done").map(({ id }) => id);
    expect(edges.filter((id) => /^(snapshot|restart)-/.test(id))).toEqual(disruptive.flatMap(({ id }) => [id, id]));
    expect(await runningWith(lab, "ETCD_SNAPSHOT_COUNT")).toEqual(["5000", "5000", "5000"]);
    expect(acknowledged.length).toBeGreaterThan(3);
    for (const host of members) {
      const stored = await etcdctl(lab, host, "get --prefix --keys-only written/");
      expect(stored.split("\n")).toEqual(expect.arrayContaining(acknowledged));
    }

    const { host, path } = (await converged(options)).lastSnapshot;
    const kept = (await lab.exec(host, `ls -A ${snapshots}`)).split("\n");
    expect(kept.sort()).toEqual([...older.slice(1), path.replace(/.*\//, ""), unrelated].sort());
    expect(await lab.exec(host, `stat -c %a ${path}`)).toBe("600");
    const restored = await lab.exec(
      host,
      `etcdutl snapshot restore ${path} --data-dir /tmp/restored >&2
      url=http://127.0.0.1:12379
      systemd-run --quiet --unit restored -p Type=notify etcd --data-dir /tmp/restored \
        --listen-client-urls $url --advertise-client-urls $url --listen-peer-urls http://127.0.0.1:12380
      etcdctl --endpoints $url --command-timeout 30s get early --print-value-only
      systemctl stop restored`,
    );
    expect(restored).toBe("value");
  });

  test("restarts only the members within --limit", async () => {
    const before = await processIds(lab);
    const change = changed(options, { etcd_snapshot_count: 6000 });
    await applied({ ...change, limit: "node3" });
    expect(await restartedSince(before)).toEqual(["node3"]);
    const left = (await plan(change)).steps.filter(({ impact }) => impact === "restart");
    expect(left.map(({ host }) => host).sort()).toEqual(["node1", "node2"]);
    await applied(options);
  });

  test("that etcd cannot start with costs one member, however often it is tried, and correcting it heals", async () => {
    const before = await processIds(lab);
    const broken = changed(options, { etcd_extra_vars: { ETCD_AUTO_COMPACTION_MODE: "sometimes" } });
    const [problem] = await refusal(apply(broken));
    expect(problem.code).toBe("service-failed");
    expect(problem.details.join("\n")).toContain("sometimes");
    expect(await refusal(apply(broken))).toMatchObject([{ code: "service-failed", host: problem.host }]);
    expect(await restartedSince(before)).toEqual([problem.host]);

    await applied(options);
    await converged(options);
    expect(await restartedSince(before)).toEqual([problem.host]);
  });

  test("is refused while a member runs and does not answer", async () => {
    const reopen = await closePort(lab, "node2", 2379, "reject");
    const problems = await refusalThatChangesNothing(changed(options, { etcd_snapshot_count: 7000 })).finally(reopen);
    expect(problems).toMatchObject([{ code: "etcd-degraded", host: "node2" }]);
  });

  test("restarts no member on a guess when none answers, as they may all still vote", async () => {
    const before = await processIds(lab);
    const reopens = await Promise.all(members.map((host) => closePort(lab, host, 2379, "reject")));
    const problems = await refusal(plan(changed(options, { etcd_snapshot_count: 7000 }))).finally(() =>
      Promise.all(reopens.map((reopen) => reopen())),
    );
    expect(problems).toMatchObject([{ code: "etcd-degraded" }]);
    expect(await restartedSince(before)).toEqual([]);
  });

  test("restarts a member that hangs if no other needs a restart", async () => {
    const { host } = (await healthy(options)).etcd[0].members.find(({ leader }) => !leader);
    const before = await processIds(lab);
    await lab.exec(host, "echo ETCD_LOG_LEVEL=debug >>/etc/etcd.env; systemctl kill --signal=STOP etcd");
    await applied(options);
    await converged(options);
    expect(await restartedSince(before)).toEqual([host]);
  });

  test("stops short if a member goes down after the plan was shown", async () => {
    const before = await processIds(lab);
    let last = "";
    const confirm = async ({ steps }) => {
      last = steps.findLast(({ impact }) => impact === "restart").host;
      await lab.exec(last, "systemctl stop etcd");
      return true;
    };
    const problems = await refusal(apply({ ...changed(options, { etcd_snapshot_count: 7000 }), confirm }));
    expect(problems).toMatchObject([{ code: "etcd-degraded", cause: expect.stringContaining(last) }]);
    expect(await restartedSince(before)).toEqual([last]);
    await applied(options);
  });

  test("is refused while a member's host is down, and that member comes back by itself", async () => {
    await lab.crash(["node3"]);
    const change = changed(options, { etcd_snapshot_count: 7000 });
    const [problems, report] = await Promise.all([
      refusalThatChangesNothing(change, ["node1", "node2"]),
      status(options),
    ]).finally(() => lab.boot(["node3"]));
    expect(problems).toMatchObject([{ code: "host-unreachable", host: "node3" }]);
    expect(report.healthy).toBe(false);
    expect(report.etcd[0].members[2]).toMatchObject({ name: "node3", healthy: false });
    await converged(options);
  });
});

test("a changed port is refused", async () => {
  expect(await refusalThatChangesNothing(changed(options, { etcd_peer_port: 2390 }))).toMatchObject(
    members.map((host) => ({ code: "change-unsupported", host, cause: expect.stringContaining("2390") })),
  );
});

test("members that are all stopped start together, as the same cluster", async () => {
  const before = await healthy(options);
  await onEach(lab, members, "systemctl kill --signal=KILL etcd; systemctl stop etcd");
  const { steps } = await applied(options);
  const starts = steps.filter(({ id }) => id.startsWith("start-"));
  expect(starts.map(({ host, after }) => [host, after])).toEqual(members.map((host) => [host, []]));
  expect((await converged(options)).etcd[0].clusterId).toBe(before.etcd[0].clusterId);
});

// Each of these leaves less of the cluster than the one before.
describe("no new cluster is founded", () => {
  test("by a member whose data is gone, even when systemd starts it", async () => {
    await lab.exec("node1", "systemctl stop etcd; rm -r /var/lib/etcd");
    expect((await lab.tryExec("node1", "timeout 60 systemctl start etcd")).status).toBe(1);
    await lab.exec("node1", "systemctl stop etcd; test ! -e /var/lib/etcd/member/wal");
  });

  test("when most members have lost their data", async () => {
    await lab.wipe("node1");
    await lab.exec("node2", "systemctl kill --signal=KILL etcd; systemctl stop etcd; rm -r /var/lib/etcd");
    expect(await refusalThatChangesNothing(options)).toMatchObject([{ code: "quorum-lost" }]);
  });

  test("when all data is gone", async () => {
    await lab.exec("node3", "systemctl kill --signal=KILL etcd; systemctl stop etcd; rm -r /var/lib/etcd");
    expect(await refusalThatChangesNothing(options)).toMatchObject([{ code: "etcd-data-lost" }]);
  });

  test("when all members were wiped, and only a client remembers", async () => {
    await Promise.all(["node2", "node3"].map((host) => lab.wipe(host)));
    expect(await refusalThatChangesNothing(options, [...members, client])).toMatchObject([
      { code: "etcd-data-lost", cause: expect.stringContaining(client) },
    ]);
  });
});
