import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { certsList, plan, tokensList } from "../../src/index.ts";
import {
  applied,
  converged,
  etcdctl,
  inventoryOf,
  kubekeel,
  members,
  type Options,
  patience,
  processIds,
} from "../support/cluster.ts";
import { kubectlOn, localApiStatus, processes, startWorkload } from "../support/kubernetes.ts";
import { startLab, type TestLab } from "../support/lab.ts";

let lab: TestLab;
let options: Options;

async function succeeds(...args: string[]): Promise<string> {
  const { status, stdout, stderr } = await kubekeel(args, options);
  expect(status, stderr).toBe(0);
  return stdout + stderr;
}

/** The names of the certificates whose last day differs between two lists. */
async function renewedBy(...args: string[]): Promise<string[]> {
  const { certificates: before } = await certsList(options);
  await succeeds("certs", "renew", "--yes", ...args);
  const { certificates: after } = await certsList(options);
  const isNew = ({ host, path, expires }) =>
    !before.some((old) => old.host === host && old.path === path && old.expires === expires);
  return [...new Set(after.filter(isNew).map(({ name }) => name))].sort();
}

describe("etcd", () => {
  beforeAll(async () => {
    lab = await startLab({ hosts: 3 });
    options = await inventoryOf(lab, { etcd: members });
    await applied(options);
  });
  afterAll(() => lab?.down());

  test("renewal restarts no member", async () => {
    const before = await processIds(lab);
    expect(await renewedBy()).toEqual(expect.arrayContaining(["etcd-admin", "etcd-member"]));
    await converged(options);
    expect(await processIds(lab)).toEqual(before);
  });

  test("the list does without a host that is down", async () => {
    await lab.crash(["node3"]);
    options = { ...options, extraVars: [{ ansible_timeout: 2 }] };
    expect(await succeeds("certs", "list")).toMatch(/etcd-member .* CN=etcd-ca +node1, node2\n/);
  });
});

describe("Kubernetes", () => {
  const controlPlane = ["node1", "node2"];
  const variables = { kube_token_auth: true, kube_encrypt_secret_data: true };
  const inventoryWith = (kube_node) =>
    inventoryOf(lab, { etcd: ["node1"], kube_control_plane: controlPlane, kube_node }, variables);
  const kubectl = (args: string, input?: string) => kubectlOn(lab, "node1")(args, input);
  const staticToken = (host) => lab.exec("node1", `cat /etc/kubernetes/tokens/system:kubelet-${host}.token`);
  // An API server cuts its connections to the kubelets when it first notices its renewed certificate.
  const podToken = () =>
    vi.waitFor(() => kubectl("exec client -- cat /var/run/secrets/kubernetes.io/serviceaccount/token"), patience);
  const legacyToken = async () => atob(await kubectl("get secret legacy -o jsonpath={.data.token}"));
  /** Each API server's status. */
  const answersTo = (token: string) =>
    Promise.all(
      controlPlane.map((host) =>
        localApiStatus(lab, host, `-H 'Authorization: Bearer ${token}' https://127.0.0.1:6443/api`),
      ),
    );
  const [accepted, refused] = [
    ["200", "200"],
    ["401", "401"],
  ];

  beforeAll(async () => {
    lab = await startLab({ hosts: 3, kubernetes: true });
    options = await inventoryWith(["node2", "node3"]);
    await applied(options);
    await startWorkload(lab, "node1", "node3", "node3");
    const annotations = { "kubernetes.io/service-account.name": "default" };
    const legacy = { apiVersion: "v1", kind: "Secret", type: "kubernetes.io/service-account-token" };
    await kubectl("apply -f -", JSON.stringify({ ...legacy, metadata: { name: "legacy", annotations } }));
    await kubectl("create secret generic kept --from-literal=word=precious");
    await kubectl("wait --for=condition=Ready pod/client --timeout=120s");
  });
  afterAll(() => lab?.down());

  test("renewal restarts only what cannot reload", async () => {
    const before = await processes(lab, controlPlane);
    const names = [
      "admin",
      "apiserver",
      "apiserver-kubelet-client",
      "etcd-node",
      "front-proxy-client",
      "kubelet",
      "scheduler",
    ];
    expect(await renewedBy(...names)).toEqual(names);
    const after = await processes(lab, controlPlane);
    const restarted = Object.keys(after).filter((key) => after[key] !== before[key]);
    expect(restarted.sort()).toEqual(controlPlane.flatMap((host) => [`${host}:kube-scheduler`, `${host}:kubelet`]));
  });

  test("after a rotation of everything, only the new tokens and keys work", { timeout: 900_000 }, async () => {
    await expect.poll(legacyToken, patience).not.toBe("");
    const tokens = () => Promise.all([staticToken("node3"), podToken(), legacyToken()]);
    const [old, listed] = [await tokens(), await tokensList(options)];
    for (const token of old) expect(await answersTo(token)).toEqual(accepted);

    const printed = (await succeeds("tokens", "rotate", "--yes")) + (await succeeds("tokens", "list"));
    expect(printed).toContain("default/legacy");

    const fresh = await tokens();
    for (const token of old) expect(await answersTo(token)).toEqual(refused);
    for (const token of fresh) expect(await answersTo(token)).toEqual(accepted);
    for (const token of [...old, ...fresh]) expect(printed).not.toContain(token);

    const keys = (await tokensList(options)).tokens.filter(({ kind }) => kind === "key");
    expect(keys).toMatchObject([{ phase: null }, { phase: null }]);
    for (const { fingerprint } of keys) expect(JSON.stringify(listed)).not.toContain(fingerprint);
    const stored = await etcdctl(
      lab,
      "node1",
      "get --prefix /registry/secrets/ | grep -ao 'k8s:enc:[^:]*:v1:[^:]*' | sort -u",
    );
    expect(stored).toBe(`k8s:enc:secretbox:v1:key-${keys[1].fingerprint}`);
    expect(atob(await kubectl("get secret kept -o jsonpath={.data.word}"))).toBe("precious");
    await converged(options);
  });

  test("a pruned worker's token is refused", async () => {
    const token = await staticToken("node3");
    await kubectl("delete pod client server");
    options = await inventoryWith(["node2"]);
    await applied({ ...options, prune: true });
    expect(await answersTo(token)).toEqual(refused);
    expect(await answersTo(await staticToken("node2"))).toEqual(accepted);
    expect((await plan(options)).steps).toEqual([]);
  });
});
