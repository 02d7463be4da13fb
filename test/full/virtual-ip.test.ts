import { afterAll, beforeAll, expect, test } from "vitest";
import { apply, status } from "../../src/index.ts";
import {
  applied,
  changed,
  converged,
  inventoryOf,
  type Options,
  onEach,
  patience,
  refusal,
} from "../support/cluster.ts";
import { localApiStatus } from "../support/kubernetes.ts";
import { startLab, type TestLab } from "../support/lab.ts";

// The shared cluster has a crash of the holder. Here the address is the workers' only way to the API.

const [address, servers, worker] = ["10.77.0.240", ["node1", "node2"], "node3"];
let lab: TestLab;
let options: Options;

beforeAll(async () => {
  lab = await startLab({ hosts: 3, kubernetes: true });
  const variables = { kubekeel_vip: address, loadbalancer_apiserver_localhost: false, etcd_election_timeout: 5000 };
  options = await inventoryOf(lab, { etcd: [worker], kube_control_plane: servers, kube_node: [worker] }, variables);
});
afterAll(() => lab?.down());

async function holders() {
  const found = await onEach(lab, servers, `ip -o address show to ${address}`);
  return servers.filter((_, index) => found[index] !== "");
}

test("an address that something on the link answers for is refused", async () => {
  expect(await refusal(apply(changed(options, { kubekeel_vip: "10.77.0.1" })))).toMatchObject([
    { code: "host-duplicate" },
  ]);
});

test("a worker joins through it", async () => {
  await applied(options);
  expect(await lab.exec(worker, "grep server: /etc/kubernetes/kubelet.conf")).toContain(`https://${address}:6443`);
  await converged(options);
});

test("it leaves a host whose API server is down, and does not come back", async () => {
  const [first] = await holders();
  await lab.exec(first, "pkill -STOP kube-apiserver");
  await expect.poll(holders, patience).toEqual(servers.filter((host) => host !== first));
  await lab.exec(first, "pkill -CONT kube-apiserver");
  await converged(options);
  expect(await holders()).toEqual(servers.filter((host) => host !== first));
});

test("it answers throughout a rolling restart of the API servers, but for the moment of a move", async () => {
  const probe = `curl -sk -m 1 -o /dev/null -w '%{http_code} ' https://${address}:6443/version`;
  const probing = lab.exec(
    worker,
    `until [[ -e /run/stop || $SECONDS -gt 600 ]]; do ${probe} || true; sleep 0.3; done`,
  );
  options = changed(options, { kube_apiserver_request_timeout: "2m" });
  await applied(options).finally(() => lab.exec(worker, "touch /run/stop"));
  const statuses = await probing;
  expect(statuses).toMatch(/(200 ){20}/);
  expect(statuses).not.toMatch(/(000 ){3}/);
});

test("status tells when the hosts cannot hear each other", async () => {
  await onEach(
    lab,
    servers,
    "echo 'table ip test { chain input { type filter hook input priority 0; ip protocol 112 drop; }; }' | nft -f -",
  );
  await expect.poll(holders, patience).toEqual(servers);
  expect((await status(options)).problems).toMatchObject([{ code: "virtual-ip-failed" }]);
  await onEach(lab, servers, "nft delete table ip test");
  await expect.poll(holders, patience).toHaveLength(1);
});

test("it goes only once the worker has another way", async () => {
  const settings = (more) => changed(options, { kube_apiserver_request_timeout: "2m", ...more });
  expect(await refusal(apply(settings({ kubekeel_vip: "" })))).toMatchObject([{ code: "change-unsupported" }]);
  await applied(settings({ loadbalancer_apiserver_localhost: true }));
  await applied(settings({ loadbalancer_apiserver_localhost: true, kubekeel_vip: "10.77.0.241" }));
  expect([await holders(), await localApiStatus(lab, worker, "https://10.77.0.241:6443/version")]).toEqual([[], "200"]);

  const without = settings({ loadbalancer_apiserver_localhost: true, kubekeel_vip: "" });
  await applied(without);
  await converged(without);
  expect(await onEach(lab, servers, "pgrep keepalived || ip -o address show to 10.77.0.241")).toEqual(["", ""]);
});
