import { join } from "node:path";
import { afterEach, beforeEach, expect, test } from "vitest";
import { markPath } from "../../src/host/files.ts";
import { marks } from "../../src/host/record.ts";
import {
  adopt,
  apply,
  backupCreate,
  certsList,
  certsRenew,
  certsRotateCa,
  plan,
  recover,
  reset,
  restore,
} from "../../src/index.ts";
import { explained } from "../support/backups.ts";
import {
  applied,
  converged,
  healthy,
  inventoryOf,
  members,
  type Options,
  onEach,
  refusal,
  watchCommand,
} from "../support/cluster.ts";
import { startLab, type TestLab } from "../support/lab.ts";
import { adoptQuietly, bare, variableOn } from "../support/layouts/adopting.ts";
import { debianPackage, kubespray, legacyReleases, openshift, withLegacyReleases } from "../support/layouts/etcd.ts";
import { release } from "../support/layouts/kubeadm.ts";
import { kubeadmEtcdAlone } from "../support/layouts/stacked.ts";
import { startWriter, type Writer } from "../support/writer.ts";

let lab: TestLab;
let options: Options;
let writer: Writer | undefined;

beforeEach(async () => {
  lab = await startLab({ hosts: 3 });
  options = bare(lab, await inventoryOf(lab, { etcd: members }));
});
afterEach(async () => {
  await writer?.stop();
  await lab?.down();
});

const shellWith = (tls: string) =>
  `set -a; ETCDCTL_API=3 PATH=/usr/local/lib/kubekeel:$PATH ${tls}; ETCDCTL_ENDPOINTS=${tls ? "https" : "http"}://$(ip -o -4 address show scope global | grep -oP 'inet \\K[\\d.]+' | head -n 1):2379`;
const ssl = "/etc/ssl/etcd/ssl";
const pki = "/etc/kubernetes/pki/etcd";
const shells = {
  kubespray: shellWith(
    `ETCDCTL_CACERT=${ssl}/ca.pem ETCDCTL_CERT=${ssl}/admin-$HOSTNAME.pem ETCDCTL_KEY=${ssl}/admin-$HOSTNAME-key.pem`,
  ),
  openshift: shellWith(
    "ETCDCTL_CACERT=/etc/etcd/ca.crt ETCDCTL_CERT=/etc/etcd/peer.crt ETCDCTL_KEY=/etc/etcd/peer.key",
  ),
  kubeadm: shellWith(
    `ETCDCTL_CACERT=${pki}/ca.crt ETCDCTL_CERT=${pki}/healthcheck-client.crt ETCDCTL_KEY=${pki}/healthcheck-client.key`,
  ),
  debian: shellWith(""),
};

const versions = async (given: Options) =>
  (await converged(given)).etcd.flatMap((one) => one.members.map(({ version }) => version));

/** The first host is wiped and replaced, all certificates renewed and etcd upgraded, under a writing client. */
async function liveOn(shell: string, more: object = {}) {
  writer = await startWriter(lab, ["node2", "node3", "node1"], { shell });
  await lab.wipe("node1");
  await applied(options);
  expect(new Set(await versions(options))).toEqual(new Set(["3.4.23"]));
  await explained(certsRenew(options));
  const upgraded = bare(lab, options, { etcd_version: "3.5.16", ...more });
  await applied(upgraded);
  expect(new Set(await versions(upgraded))).toEqual(new Set(["3.5.16"]));
  expect(await variableOn(lab, members, "ETCD_MAX_TXN_OPS")).toEqual(["321", "321", "321"]);
  await writer.finish(members);
  return upgraded;
}

test("Kubespray's services, after an adopt that was killed", async () => {
  await kubespray(lab, members, "host");
  const described = () =>
    lab.exec("node2", `openssl x509 -noout -subject -pubkey -ext subjectAltName -in ${ssl}/member-node2.pem`);
  const serial = () => lab.exec("node2", `openssl x509 -noout -serial -in ${ssl}/member-node2.pem`);
  const before = [await described(), await serial()];

  await adoptQuietly(lab, members, options, async () => {
    await watchCommand(
      options,
      ({ type, id }, child) => type === "step-started" && id.startsWith("record:") && child.kill("SIGKILL"),
      ["adopt"],
    );
    expect(await refusal(apply(options))).toMatchObject([{ code: "foreign-cluster" }]);
    expect(await refusal(reset(options))).toContainEqual(expect.objectContaining({ code: "foreign-cluster" }));
    await explained(adopt(options));
    // As a kill during the last steps leaves it.
    await lab.exec("node2", `touch ${markPath(marks.adopting)}`);
    await explained(adopt(options));
  });
  const alike = await plan(bare(lab, options, { etcd_extra_vars: { ETCD_MAX_TXN_OPS: 321 } }));
  expect(alike.steps.filter(({ impact }) => impact === "restart")).toEqual([]);
  const { steps } = await plan(bare(lab, options, { etcd_election_timeout: 2000 }));
  expect(steps.filter(({ impact }) => impact === "restart")).toHaveLength(6);

  await liveOn(shells.kubespray);
  expect(await described()).toBe(before[0]);
  expect(await serial()).not.toBe(before[1]);
  expect(await variableOn(lab, members, "ETCD_NAME")).toEqual(["node1", "etcd2", "etcd3"]);
  expect(await variableOn(lab, members, "ETCD_QUOTA_BACKEND_BYTES")).toEqual(members.map(() => "4294967296"));
  expect(await lab.exec("node2", "systemctl show --value -p Nice etcd")).toBe("3");
  expect(await lab.exec("node1", "grep ^ETCD_ADVERTISE /etc/etcd-events.env")).toMatch(/:2381$/);
});

test("Kubespray's containers, whose wrappers stay", async () => {
  await kubespray(lab, members, "container");
  await adoptQuietly(lab, members, options);
  await liveOn(shells.kubespray);
  expect(await lab.exec("node2", "head -c 2 /usr/local/bin/etcd")).toBe("#!");
});

test("OpenShift's container gives way to kubekeel's, and the first host's CA outlives it", async () => {
  await openshift(lab, members, "container");
  await adoptQuietly(lab, members, options);

  // A member that fails with kubekeel's files gets the other tool's back.
  const unit = () => onEach(lab, members, "cat /etc/systemd/system/etcd_container.service /etc/etcd/etcd.conf");
  const before = await unit();
  const broken = bare(lab, options, { etcd_extra_vars: { ETCD_AUTO_COMPACTION_MODE: "none-such" } });
  expect(await refusal(apply(broken))).toMatchObject([{ code: "service-failed" }]);
  expect(await unit()).toEqual(before);
  await applied(options);
  expect(await unit()).toEqual(before);

  const upgraded = await liveOn(shells.openshift);
  for (const text of await unit()) expect(text).toContain("/etc/etcd_container-container.sh");
  await explained(certsRotateCa(upgraded));
  await converged(upgraded);
  const names = new Set((await certsList(upgraded)).certificates.map(({ name }) => name));
  expect([...names].sort()).toEqual(["etcd-ca", "etcd-member"]);
  await onEach(
    lab,
    members,
    `cmp /etc/etcd/ca.crt ${ssl}/ca.pem; openssl verify -CAfile ${ssl}/ca.pem /etc/etcd/{peer,server}.crt`,
  );
});

test("OpenShift's system container gives way to a service, on its data", async () => {
  await openshift(lab, members, "system");
  await healthy(options);
  await adoptQuietly(lab, members, options);
  await liveOn(shells.openshift);
  expect(await variableOn(lab, ["node2"], "ETCD_DATA_DIR")).toEqual(["/var/lib/etcd/etcd.etcd"]);
  await onEach(lab, members, "[[ /proc/$(pgrep -x etcd)/root -ef / ]]");
});

test("kubeadm's pods on hosts of their own stay pods, beside a new member that is a service", async () => {
  await lab.down();
  lab = await startLab({ hosts: 3, kubernetes: [release] });
  options = bare(lab, await inventoryOf(lab, { etcd: members }));
  await kubeadmEtcdAlone(lab, members);
  await adoptQuietly(lab, members, options);
  await liveOn(shells.kubeadm);
  expect(
    await onEach(lab, members, "grep -q kubepods /proc/$(pgrep -x etcd)/cgroup && echo pod || echo service"),
  ).toEqual(["service", "pod", "pod"]);
});

test("OpenShift's package of etcd 3.2 takes voters, a new CA and every upgrade", async () => {
  lab = await withLegacyReleases(lab);
  options = { ...options, mirror: lab.mirror };
  await openshift(lab, members, "package");
  await adoptQuietly(lab, members, options);
  writer = await startWriter(lab, ["node2", "node3", "node1"], { shell: shells.openshift });
  await lab.wipe("node1");
  expect((await applied(options)).steps).toContainEqual(
    expect.objectContaining({ summary: expect.stringContaining("as a voter") }),
  );
  await explained(certsRenew(options));
  const { location } = await explained(backupCreate({ ...options, to: join(lab.scratch, "backups") }));
  await writer.finish(members);

  // The restore comes first, so that its release's own tools do it; and then two members join a lone one.
  await explained(restore({ ...options, from: location }));
  await explained(certsRotateCa(options));
  await Promise.all([lab.wipe("node1"), lab.wipe("node3")]);
  await explained(recover(options));

  writer = await startWriter(lab, members, { shell: shells.openshift });
  expect(await refusal(apply(bare(lab, options, { etcd_version: "3.4.23" })))).toMatchObject([
    { code: "upgrade-refused" },
  ]);
  for (const etcd_version of [legacyReleases[1], "3.4.23"]) await applied(bare(lab, options, { etcd_version }));
  expect(await versions(bare(lab, options, { etcd_version: "3.4.23" }))).toEqual(members.map(() => "3.4.23"));
  expect(await variableOn(lab, members, "ETCD_ENABLE_V2")).toEqual(members.map(() => "true"));
  expect(await lab.exec("node2", "ps -o user= -C etcd")).toBe("etcd");
  await writer.finish(members);
});

test("Debian's package keeps its user, and does without TLS", async () => {
  await debianPackage(lab, members);
  await adoptQuietly(lab, members, options);
  const upgraded = await liveOn(shells.debian);
  expect(await onEach(lab, members, "ps -o user= -C etcd")).toEqual(["root", "etcd", "etcd"]);
  await lab.exec("node2", "dpkg --verify etcd-server | { ! grep /usr/bin; }");

  const etcdctl = (args: string) => lab.exec("node3", `${shells.debian}; etcdctl ${args}`);
  await etcdctl("put kept yes");
  const { location } = await explained(backupCreate({ ...upgraded, to: join(lab.scratch, "backups") }));
  await etcdctl("del kept");
  await explained(restore({ ...upgraded, from: location }));
  await converged(upgraded);
  expect(await etcdctl("get --print-value-only kept")).toBe("yes");
});

test("a survivor that still has the other tool's unit is recovered from", async () => {
  await debianPackage(lab, members);
  await explained(adopt(options));
  await lab.exec("node3", "etcdctl put kept yes");
  await Promise.all([lab.wipe("node1"), lab.wipe("node2")]);
  await explained(recover(options));
  await converged(options);
  expect(await lab.exec("node1", `${shells.debian}; etcdctl get --print-value-only kept`)).toBe("yes");
});

test("a CA whose key is lost is replaced", async () => {
  await openshift(lab, members, "container");
  await lab.exec("node1", "rm /etc/etcd/ca/ca.key");
  await adoptQuietly(lab, members, options);
  expect((await refusal(certsRenew(options)))[0]).toMatchObject({ fix: expect.stringContaining("rotate-ca") });
  await explained(certsRotateCa(options));
  await converged(options);
  await onEach(lab, members, `openssl verify -CAfile ${ssl}/ca.pem /etc/etcd/{peer,server}.crt`);
  await lab.exec("node1", "openssl pkey -noout -in /etc/ssl/etcd/ssl/ca-key.pem");
});

test("what kubekeel could not keep is refused, and nothing is written", async () => {
  await debianPackage(lab, members, { WAL_DIR: "/var/lib/etcd/wal" });
  expect(await refusal(adopt(options))).toMatchObject(
    members.map((host) => ({ code: "adoption-refused", host, cause: expect.stringContaining("wal-dir") })),
  );
  await onEach(lab, members, "[[ ! -e /var/lib/kubekeel ]]");
});
