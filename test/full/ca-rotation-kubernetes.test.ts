import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { status } from "../../src/index.ts";
import { applied, converged, etcdctl, inventoryOf, members, type Options, onEach } from "../support/cluster.ts";
import { kubectlOn, localApiStatus, startWorkload } from "../support/kubernetes.ts";
import { startLab, type TestLab } from "../support/lab.ts";
import {
  etcdCurl,
  etcdDir,
  expireCertificates,
  pki,
  rotated,
  startWriting,
  startWritingToEtcd,
} from "../support/rotation.ts";

const controlPlane = ["node1", "node2"];
const worker = "node3";

let lab: TestLab;
let options: Options;
let expectAnswer: () => Promise<void>;

beforeAll(async () => {
  lab = await startLab({ hosts: 3, kubernetes: true });
  options = await inventoryOf(lab, { etcd: members, kube_control_plane: controlPlane, kube_node: [worker] });
  await applied(options);
  expectAnswer = await startWorkload(lab, "node1", worker, worker);
});
afterEach(async ({ task }) => {
  if (task.result?.state !== "fail") return;
  const logs = "{ journalctl -o cat -n 12 -u kubelet; tail -n 6 /var/log/containers/{kube-,coredns}*; } | cut -c 1-260";
  for (const host of members) console.log(host, (await lab.tryExec(host, logs)).stdout);
});
afterAll(() => lab?.down());

const kubectl = (args: string) => kubectlOn(lab, "node1")(args);
const pairIn = (folder: string, name: string) => `--cert ${folder}/${name}.crt --key ${folder}/${name}.key`;

test("all CAs are replaced under clients that write to etcd and through the API", async () => {
  await expectAnswer();
  await onEach(lab, members, `cp -aL ${pki} /root/old; cp -aL ${etcdDir} /root/old-etcd`);
  // One of them has lost its key, which must be no obstacle.
  await onEach(lab, controlPlane, `rm ${pki}/front-proxy-ca.key`);
  const create = `-H content-type:application/json -d "{\\"metadata\\":{\\"name\\":\\"written-$n\\"}}" https://$server:6443/api/v1/namespaces/default/configmaps`;
  const curl = `curl -sf -m 3 --cacert ${pki}/ca.crt ${pairIn(pki, "apiserver-kubelet-client")}`;
  const finishApi = await startWriting(lab, "node1", "api-writer", controlPlane, `${curl} ${create}`);
  const finishEtcd = await startWritingToEtcd(lab, "node2", members);

  const plans = await rotated(options);
  await finishApi(() => kubectl("get configmaps -o name"));
  await finishEtcd(() => etcdctl(lab, "node1", "get --prefix --keys-only /written/"));
  expect.soft(plans[0].notes.join()).toContain(": default/pod/client, default/pod/server.");
  expect.soft(plans.flatMap(({ steps }) => steps.filter(({ outage }) => outage))).toEqual([]);
  await converged(options);
  await expectAnswer();

  for (const host of controlPlane) {
    const ask = (flags: string) => localApiStatus(lab, host, `${flags} https://127.0.0.1:6443/api/v1/nodes`);
    const asProxy = "-H X-Remote-User:someone -H X-Remote-Group:system:masters";
    const statuses = [pki, "/root/old"].flatMap((folder) => [
      ask(pairIn(folder, "apiserver-kubelet-client")),
      ask(`${asProxy} ${pairIn(folder, "front-proxy-client")}`),
    ]);
    expect.soft(await Promise.all(statuses)).toEqual(["200", "200", "401", "401"]);
    // A pod that has not restarted knows only the old CA.
    expect.soft(await ask(`--cacert /root/old/ca.crt ${pairIn(pki, "apiserver-kubelet-client")}`)).toBe("200");
    expect
      .soft((await lab.tryExec(host, `${etcdCurl(host, "/root/old-etcd")} https://127.0.0.1:2379/health`)).status)
      .not.toBe(0);
  }
  const read = async (name: string) => `${await lab.exec("node1", `cat ${pki}/${name}.crt`)}\n`;
  const published = JSON.parse(
    await kubectl("-n kube-system get configmap extension-apiserver-authentication -o json"),
  );
  expect.soft(published.data).toMatchObject({
    "client-ca-file": await read("ca"),
    "requestheader-client-ca-file": await read("front-proxy-ca"),
  });
  expect.soft(await kubectl("-n kube-public get configmap cluster-info -o json")).toContain(btoa(await read("ca")));
}, 900_000);

test("apply heals the cluster when every certificate has expired and the hosts have rebooted", async () => {
  await expireCertificates(lab, members, { authorities: true });
  await lab.crash(members);
  await lab.boot(members);
  expect((await status(options)).healthy).toBe(false);

  const { steps } = await applied(options);
  expect(steps.filter(({ outage }) => outage).map(({ id }) => id)).toContain("start-control-plane:node1");
  await converged(options);
  await expectAnswer();
}, 900_000);
