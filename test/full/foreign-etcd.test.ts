import { join } from "node:path";
import { afterEach, beforeEach, expect, test } from "vitest";
import { apply, backupCreate, backupVerify, certsList, restore, status } from "../../src/index.ts";
import { explained } from "../support/backups.ts";
import {
  changed,
  converged,
  etcdctl,
  healthy,
  inventoryOf,
  kubekeel,
  members,
  type Options,
  refusal,
} from "../support/cluster.ts";
import { startLab, type TestLab } from "../support/lab.ts";
import { debianPackage, kubespray, openshift } from "../support/layouts/etcd.ts";
import { reportOf, watchHosts } from "../support/layouts/watching.ts";

let lab: TestLab;
let options: Options;

beforeEach(async () => {
  lab = await startLab({ hosts: 3 });
  options = await inventoryOf(lab, { etcd: members });
});
afterEach(() => lab?.down());

const backUp = (more = {}) => explained(backupCreate({ ...options, to: join(lab.scratch, "backups"), ...more }));
const filesIn = ({ manifest }) => manifest.files.map(({ name }) => name).filter((name) => name.startsWith("secrets/"));
const certificateNames = async () =>
  [...new Set((await certsList(options)).certificates.map(({ name }) => name))].sort();

test("Kubespray's two clusters are read and saved, and nothing changes them", async () => {
  await kubespray(lab, members, "container");
  const expectUntouched = await watchHosts(lab, members);
  const { etcd } = await healthy(options);
  expect(etcd.map(({ name, members: all }) => [name, ...all.map((one) => one.name)])).toEqual([
    ["main", "etcd1", "etcd2", "etcd3"],
    ["events", "etcd1-events", "etcd2-events", "etcd3-events"],
  ]);
  expect(etcd[0].members[0].database.quotaBytes).toBe(2 ** 32);
  expect((await kubekeel(["status"], options)).stdout).toMatch(
    /node1 +etcd, the member etcd1, in a container, as etcd.service/,
  );
  expect(await certificateNames()).toEqual(["etcd-admin", "etcd-ca", "etcd-member"]);

  const first = await backUp();
  expect(filesIn(first)).toEqual(["secrets/etcd/ca.pem", "secrets/etcd/ca-key.pem"]);
  const second = await backUp({ keep: 1 });
  expect(second.removed).toHaveLength(1);
  expect(await refusal(backupVerify({ ...options, from: second.location }))).toMatchObject([
    { code: "backup-unverified" },
  ]);

  const { found, warnings } = await reportOf(changed(options, { etcd_data_dir: "/srv/etcd" }));
  expect(found).toContainEqual(expect.stringMatching(/^node2: etcd, the member etcd2-events, in a container.*:2381, /));
  const ofDirectory = warnings.filter(({ cause }) => cause.startsWith("etcd_data_dir"));
  expect(ofDirectory).toMatchObject(members.map((host) => ({ code: "inventory-differs", host })));
  expect(await refusal(apply(options))).toMatchObject([{ code: "foreign-cluster" }]);
  expect(await refusal(restore({ ...options, from: second.location }))).toMatchObject([{ code: "foreign-cluster" }]);
  for (const args of [
    ["recover", "--yes"],
    ["restart", "--yes"],
    ["etcd", "defrag", "--yes"],
    ["certs", "rotate-ca", "--yes"],
  ]) {
    const { stdout, stderr } = await kubekeel(args, options);
    expect(stdout + stderr, args.join(" ")).toContain("[foreign-cluster]");
  }
  expect((await kubekeel(["reset", "--yes"], options)).stdout).toContain("nothing to do");
  await expectUntouched();

  await lab.exec("node3", "systemctl stop etcd etcd-events");
  const { problems } = await status(options);
  expect(problems.map(({ code }) => code)).toEqual(["service-failed", "etcd-degraded", "etcd-degraded"]);
});

test("the backup of OpenShift's containers is restored onto blank hosts, which accept the old clients", async () => {
  await openshift(lab, members, "container");
  await healthy(options);
  const asClient = `--endpoints https://${lab.host("node2").address}:2379 --cacert ca.crt --cert peer.crt --key peer.key`;
  await lab.exec("node2", `cd /etc/etcd; /opt/etcd/etcdctl ${asClient} put kept yes`);
  const expectUntouched = await watchHosts(lab, members);
  expect(await certificateNames()).toEqual(["etcd-ca", "etcd-member", "etcd-peer"]);
  const { warnings } = await reportOf(changed(options, { etcd_version: "3.4.23" }));
  expect(warnings).toMatchObject([{ code: "topology-fragile", cause: expect.stringContaining("node1 alone") }]);
  const { location } = await backUp();
  await expectUntouched();

  const client = await lab.exec("node2", "tar -c -C /etc/etcd ca.crt peer.crt peer.key | base64");
  await Promise.all(members.map(lab.wipe));
  await explained(restore({ ...options, from: location }));
  await converged(options);
  expect(await lab.exec("node3", `base64 -d | tar -x; etcdctl ${asClient} get --print-value-only kept`, client)).toBe(
    "yes",
  );
});

test("a distribution's etcd without TLS is read, and its backup restored with TLS", async () => {
  await debianPackage(lab, members);
  await lab.exec("node1", "etcdctl put kept yes");
  const expectUntouched = await watchHosts(lab, members);
  expect((await healthy(options)).etcd).toMatchObject([
    { hashes: "agree", members: members.map((name) => ({ name })) },
  ]);
  const { warnings } = await reportOf(options);
  expect(warnings.map(({ code }) => code)).toEqual([...members.map(() => "inventory-differs"), "etcd-unprotected"]);
  const backup = await backUp();
  expect(filesIn(backup)).toEqual([]);
  await expectUntouched();

  await Promise.all(members.map(lab.wipe));
  await explained(restore({ ...options, from: backup.location }));
  expect(await etcdctl(lab, "node1", "get --print-value-only kept")).toBe("yes");
});

test("hosts of two clusters are refused, and so is a member that cannot be verified", async () => {
  await Promise.all([debianPackage(lab, ["node1", "node2"]), debianPackage(lab, ["node3"])]);
  for (const command of [status, certsList, apply]) {
    expect(await refusal(command(options))).toMatchObject([
      { code: "rival-clusters", cause: expect.stringMatching(/node1, node2; .* node3$/) },
    ]);
  }
  await lab.exec(
    "node3",
    "sed -i /CLIENT_URLS/s/http/https/ /etc/default/etcd; echo ETCD_AUTO_TLS=true >>/etc/default/etcd; systemctl restart etcd",
  );
  expect(await refusal(status(options))).toMatchObject([
    { code: "layout-unknown", host: "node3", details: [expect.stringContaining("etcd.service")] },
  ]);
});
