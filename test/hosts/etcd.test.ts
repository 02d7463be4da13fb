import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { apply, plan, reset, status } from "../../src/index.ts";
import {
  applied,
  changed,
  converged,
  etcdctl,
  fileStamps,
  healthy,
  inventoryOf,
  kubekeel,
  members,
  type Options,
  onEach,
  processIds,
  refusal,
  touched,
} from "../support/cluster.ts";
import { type CommandResult, startLab, type TestLab } from "../support/lab.ts";

const client = "node4";
const hosts = [...members, client];
const certDir = "/srv/pki/etcd";
const dataDir = "/srv/data/etcd";
const settings = { etcd_events_cluster_enabled: true, etcd_cert_dir: certDir, etcd_data_dir: dataDir };

let lab: TestLab;
let options: Options;
let bare: Record<string, string>;
let firstPlan: CommandResult;
let firstApply: CommandResult;

beforeAll(async () => {
  lab = await startLab({ hosts: 4 });
  options = await inventoryOf(lab, { etcd: members, etcd_clients: [client] }, settings);
  await lab.exec("node2", "echo 'an older tool' >/usr/local/bin/etcdctl; echo '# by hand' >/etc/etcd.env");
  bare = await fileStamps(lab, hosts);
  firstPlan = await kubekeel(["plan", "--detailed-exitcode", "-v"], options);
  expect(await fileStamps(lab, hosts)).toEqual(bare);
  firstApply = await kubekeel(["apply", "--yes", "-v"], options);
  expect(firstApply.status, firstApply.stderr).toBe(0);
});
afterAll(() => lab?.down());

describe("a new cluster without Kubernetes", () => {
  test("has three healthy members, and three more for events", async () => {
    await healthy(options);
    const result = await kubekeel(["status", "--json"], options);
    const report = JSON.parse(result.stdout);
    expect(result.status).toBe(0);
    expect(report).toMatchObject({ healthy: true, nodes: [], etcd: [{ name: "main" }, { name: "events" }] });

    for (const [index, unit] of ["etcd", "etcd-events"].entries()) {
      const { clusterId, members: reported } = report.etcd[index];
      const listed = (await etcdctl(lab, "node1", "member list", unit)).split("\n").map((line) => line.split(", "));
      const version = lab.settings.etcd_version;
      const wanted = listed.map(([id, , name]) => ({ id, name, version, healthy: true, learner: false }));
      expect(reported).toHaveLength(3);
      expect(reported).toMatchObject(wanted.sort((a, b) => a.name.localeCompare(b.name)));
      expect(reported.filter(({ leader }) => leader)).toHaveLength(1);
      expect(await etcdctl(lab, "node1", "member list -w fields", unit)).toContain(`: ${BigInt(`0x${clusterId}`)}\n`);
    }
    expect(report.etcd[0].clusterId).not.toBe(report.etcd[1].clusterId);
  });

  test("keeps its data and certificates where the inventory says", async () => {
    const script = `ls -d ${dataDir}/member ${certDir}/ca.pem /var/lib/etcd /etc/ssl/etcd 2>/dev/null || true`;
    expect(await onEach(lab, members, script)).toEqual(members.map(() => `${dataDir}/member\n${certDir}/ca.pem`));
  });

  test("gives a client a certificate that works, its record, and nothing else", async () => {
    const written = touched(bare, await fileStamps(lab, hosts)).filter((file) => file.startsWith(`${client}:`));
    expect(written.filter((file) => !file.includes(":/var/lib/kubekeel/"))).toEqual(
      ["ca.pem", "node-node4-key.pem", "node-node4.pem"].map((name) => `${client}:${certDir}/${name}`),
    );
    expect(written).toContain(`${client}:/var/lib/kubekeel/record.json`);

    const curl = `cd ${certDir}; curl -sS --cacert ca.pem https://${lab.host("node2").address}:2379/health`;
    expect(await lab.exec(client, `${curl} --cert node-node4.pem --key node-node4-key.pem`)).toContain('"true"');
    expect((await lab.tryExec(client, curl)).stderr).toMatch(/certificate required|bad certificate|reset by peer/);
  });

  test("has keys that only root can read, and that no output shows", async () => {
    const keys = "$(grep -rl 'PRIVATE KEY' /srv/pki /var/lib/kubekeel)";
    const modes = await onEach(lab, hosts, `stat -c '%a %U' ${keys}`);
    expect(modes.join("\n").split("\n")).toEqual(Array(10).fill("600 root"));

    const keyLines = (await onEach(lab, hosts, `grep -hE '^.{64}$' ${keys}`)).join("\n").split("\n");
    const journals = await onEach(lab, hosts, "journalctl --no-pager -o cat");
    const output = JSON.stringify([firstPlan, firstApply, journals]);
    expect(keyLines.filter((line) => output.includes(line))).toEqual([]);
  });

  test("needs no step and no write again, whatever the inventory's order", async () => {
    const before = await Promise.all([fileStamps(lab, hosts), processIds(lab)]);
    const reordered = await inventoryOf(lab, { etcd_clients: [client], etcd: members.toReversed() }, settings);
    expect((await applied(options)).steps).toEqual([]);
    expect((await applied({ ...reordered, mirror: lab.scratch })).steps).toEqual([]);
    expect(await Promise.all([fileStamps(lab, hosts), processIds(lab)])).toEqual(before);
  });

  test("makes plan --detailed-exitcode go from 2 to 0", async () => {
    expect(firstPlan.status).toBe(2);
    expect((await kubekeel(["plan", "--detailed-exitcode"], options)).status).toBe(0);
  });
});

describe("certificates are mended with no restart, and nothing else is touched:", () => {
  const forge = `
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=etcd-ca -keyout /tmp/key -out /tmp/ca
    openssl x509 -in member-node1.pem -CA /tmp/ca -CAkey /tmp/key -out /tmp/leaf
    cp /tmp/leaf member-node1.pem`;

  test.each([
    ["a member's deleted pair", "node2", "rm member-node2*", ["member-node2-key.pem", "member-node2.pem"]],
    ["a deleted admin certificate", "node3", "rm admin-node3.pem", ["admin-node3.pem"]],
    ["a client's deleted certificate", client, "rm node-node4.pem", ["node-node4.pem"]],
    ["a deleted CA certificate", "node1", "rm ca.pem", ["ca.pem"]],
    ["a deleted CA key", "node1", "rm ca-key.pem", ["ca-key.pem"]],
    ["a leaf from a foreign CA of the same name", "node1", forge, ["member-node1.pem"]],
  ])("%s", async (_, host, damage, mended) => {
    const authority = `cat ${certDir}/ca*.pem | sha256sum`;
    const [files, ...rest] = await Promise.all([fileStamps(lab, hosts), processIds(lab), lab.exec(host, authority)]);
    await lab.exec(host, `cd ${certDir}; ${damage}`);

    await applied(options);

    expect(touched(files, await fileStamps(lab, hosts))).toEqual(mended.map((name) => `${host}:${certDir}/${name}`));
    expect(await Promise.all([processIds(lab), lab.exec(host, authority)])).toEqual(rest);
    await lab.exec(host, `cd ${certDir}; openssl verify -CAfile ca.pem $(ls *.pem | grep -v -- -key)`);
    expect((await plan(options)).steps).toEqual([]);
  });
});

test("a second operator is refused, and told who the first is; looking needs no lock", async () => {
  const change = changed(options, { etcd_snapshot_count: 5000 });
  let second: CommandResult | undefined;
  const confirm = async () => {
    second = await kubekeel(["reset", "--yes"], options);
    expect((await status(options)).etcd).toHaveLength(2);
    return false;
  };
  expect(await refusal(apply({ ...change, confirm }))).toMatchObject([{ code: "declined" }]);
  expect(second).toMatchObject({ status: 1, stderr: expect.stringContaining("[locked]") });
  expect(second?.stderr).toContain(`(apply, process ${process.pid})`);
  expect((await applied(options)).steps).toEqual([]);
});

test("status exits with 2 and names a stopped member, which apply starts alone", async () => {
  const before = await processIds(lab, ["node1", "node2"]);
  await lab.exec("node3", "systemctl stop etcd-events");

  const result = await kubekeel(["status", "--json"], options);
  const report = JSON.parse(result.stdout);
  expect(result.status).toBe(2);
  expect(report.healthy).toBe(false);
  expect(report.etcd[1].members[2]).toMatchObject({ name: "node3-events", id: expect.any(String), healthy: false });
  expect(report.problems).toContainEqual(expect.objectContaining({ code: "etcd-degraded", host: "node3" }));

  await applied(options);
  await converged(options);
  expect(await processIds(lab, ["node1", "node2"])).toEqual(before);
});

test("reset deletes only what kubekeel made, and the next apply founds another cluster", async () => {
  const before = await healthy(options);
  await etcdctl(lab, "node1", "put old value");
  const foreign = [`${certDir}/notes`, `${dataDir}/notes`, `${dataDir}/volume/notes`];
  await lab.exec("node1", `mkdir ${dataDir}/volume; mount -t tmpfs tmpfs ${dataDir}/volume`);
  await lab.exec("node1", `echo mine | tee ${foreign.join(" ")}`);
  expect(await refusal(reset({ ...options, limit: "node1" }))).toMatchObject([{ code: "limit-too-narrow" }]);

  await reset(options);

  const replaced = ["/etc/etcd.env", "/usr/local/bin/etcdctl"];
  expect(touched(bare, await fileStamps(lab, hosts))).toEqual([
    ...foreign.map((path) => `node1:${path}`).sort(),
    ...replaced.map((path) => `node2:${path}`),
  ]);
  expect(await lab.exec("node1", `cat ${foreign.join(" ")}`)).toBe("mine\nmine\nmine");
  expect(await lab.exec("node2", `cat ${replaced.join(" ")}`)).toBe("# by hand\nan older tool");
  expect(await onEach(lab, members, "pgrep -c etcd || true")).toEqual(["0", "0", "0"]);
  expect((await status(options)).problems).toMatchObject([{ code: "no-cluster" }]);

  await applied(options);
  const after = await converged(options);
  expect(after.etcd[0].clusterId).not.toBe(before.etcd[0].clusterId);
  expect(await etcdctl(lab, "node1", "get old")).toBe("");
});
