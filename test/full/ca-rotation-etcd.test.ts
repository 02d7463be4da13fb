import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { status } from "../../src/index.ts";
import {
  applied,
  converged,
  etcdctl,
  inventoryOf,
  members,
  type Options,
  onEach,
  patience,
  processIds,
  watchCommand,
} from "../support/cluster.ts";
import { startLab, type TestLab } from "../support/lab.ts";
import { printJournals } from "../support/members.ts";
import { etcdCurl, etcdDir, expireCertificates, rotated, startWritingToEtcd } from "../support/rotation.ts";

const client = "node4";
const hosts = [...members, client];

let lab: TestLab;
let options: Options;

beforeAll(async () => {
  lab = await startLab({ hosts: 4 });
  options = await inventoryOf(lab, { etcd: members, etcd_clients: [client] });
  await applied(options);
});
afterEach(({ task }) => (task.result?.state === "fail" ? printJournals(lab) : undefined));
afterAll(() => lab?.down());

const written = () => etcdctl(lab, "node1", "get --prefix --keys-only /written/");
const keepOldFiles = () => lab.exec(client, `rm -rf /root/old; cp -a ${etcdDir} /root/old`);

/** Whether each member lets the client in with the pair in that folder. */
async function accepts(folder: string): Promise<boolean[]> {
  const ask = (member: string) => `${etcdCurl(client, folder)} https://${lab.host(member).address}:2379/health`;
  return Promise.all(members.map(async (member) => (await lab.tryExec(client, ask(member))).status === 0));
}

async function expectReplaced() {
  await converged(options);
  expect(await accepts(etcdDir)).toEqual([true, true, true]);
  expect(await accepts("/root/old")).toEqual([false, false, false]);
  const listings = await onEach(lab, hosts, `cd ${etcdDir}; echo ca*; grep -c BEGIN ca.pem`);
  expect(listings).toEqual([...members.map(() => "ca-key.pem ca.pem\n1"), "ca.pem\n1"]);
}

test("the CA is replaced under a writing client, with a pause in which both are trusted", async () => {
  await keepOldFiles();
  const finish = await startWritingToEtcd(lab, client, members);

  await rotated(options, { stopAfter: "trust" });
  const trusting = await processIds(lab);
  await rotated(options, { stopAfter: "reissue" });
  expect(await processIds(lab)).toEqual(trusting);
  await converged(options);
  expect(await accepts("/root/old")).toEqual([true, true, true]);

  await rotated(options);
  await finish(written);
  await expectReplaced();
});

test("a rotation that is killed in each phase is finished by the same command", async () => {
  await keepOldFiles();
  const finish = await startWritingToEtcd(lab, client, members);
  const points = [
    ["Prepare", "step-done", "phase:"],
    ["Trust", "step-done", "restart-etcd:"],
    ["Reissue", "step-done", "phase:"],
    ["Drop", "step-started", "restart-etcd:"],
  ];
  for (const [phase, type, step] of points) {
    let isThere = false;
    const onEvent = (event, child) => {
      if (event.type === "planned") isThere = event.plan.notes[0]?.startsWith(phase);
      if (isThere && event.type === type && event.id.startsWith(step)) child.kill("SIGKILL");
    };
    const run = await watchCommand(options, onEvent, ["certs", "rotate-ca"]);
    expect(run.status, `${phase}: ${run.stderr}${JSON.stringify(run.events.at(-1))}`).toBeNull();
    // `apply` finishes a phase too, and enters no other.
    if (phase === "Reissue") await applied(options);
    expect((await onEach(lab, members, `cat ${etcdDir}/ca.stage || true`)).join()).toContain(phase.toLowerCase());
  }

  const plans = await rotated(options);
  expect(plans.flatMap(({ later }) => later)).toEqual([expect.stringMatching(/^Clean/)]);
  await finish(written);
  await expectReplaced();
});

test.each([
  { what: "certificates", authorities: false, reboots: true },
  { what: "certificates and CA", authorities: true, reboots: false },
  { what: "certificates and CA", authorities: true, reboots: true },
])("apply heals expired $what (after a reboot: $reboots)", async ({ authorities, reboots }) => {
  await etcdctl(lab, "node1", "put key value");
  const key = await lab.exec("node1", `cat ${etcdDir}/ca-key.pem`);
  // A member keeps the CA that it started with, so it is started on one that is about to expire.
  await expireCertificates(lab, hosts, { authorities, seconds: reboots ? -900 : 10 });
  if (reboots) await lab.crash(members).then(() => lab.boot(members));
  else await onEach(lab, members, "systemctl restart --no-block etcd");
  const isOver = async () =>
    (await status(options)).certificates.slice(0, 7).every(({ expires }) => Date.parse(expires) < Date.now() - 1000);
  await expect.poll(isOver, patience).toBe(true);

  const { steps } = await applied(options);
  expect(steps.some(({ outage }) => outage)).toBe(true);
  await converged(options);
  expect(await accepts(etcdDir)).toEqual([true, true, true]);
  expect(await etcdctl(lab, "node2", "get key --print-value-only")).toBe("value");
  expect(await lab.exec("node1", `cat ${etcdDir}/ca-key.pem`)).toBe(key);
});
