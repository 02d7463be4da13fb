import { existsSync } from "node:fs";
import { copyFile, mkdir, symlink, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { apply } from "../../src/index.ts";
import { applied, converged, type Options, refusal, touched } from "../support/cluster.ts";
import { kubectlOn, processes, startWorkload } from "../support/kubernetes.ts";
import { startLab, type TestLab } from "../support/lab.ts";

const sample = resolve(import.meta.dirname, "../../../shared/inventories/real/kubespray-current/inventory/group_vars");
if (!existsSync(sample)) console.warn(`Skipped: Kubespray's sample inventory is not at ${sample}`);

describe.skipIf(!existsSync(sample))("Kubespray's sample group_vars, with only the lab's settings added", () => {
  const hosts = ["node1", "node2", "node3"];
  let lab: TestLab;
  let options: Options;

  beforeAll(async () => {
    lab = await startLab({ hosts: 3, kubernetes: true });
    const written = await lab.writeInventory({
      etcd: ["node1"],
      kube_control_plane: ["node1"],
      kube_node: ["node2", "node3"],
    });
    const inventory = join(lab.scratch, "sample");
    await mkdir(inventory);
    await copyFile(join(written, "hosts.ini"), join(inventory, "hosts.ini"));
    await symlink(sample, join(inventory, "group_vars"));
    // Without the lab's choice of haproxy, the sample's own default, nginx, applies.
    const { loadbalancer_apiserver_type: _, ...settings } = lab.settings;
    await writeFile(join(lab.scratch, "lab.json"), JSON.stringify({ ...lab.connection, ...settings }));
    const extraVars = [`@${join(lab.scratch, "lab.json")}`];
    options = { inventory, extraVars, mirror: lab.mirror, cacheDir: join(lab.scratch, "cache"), env: process.env };
  });

  afterAll(() => lab?.down());

  const withVariables = (variables) => ({ ...options, extraVars: [...options.extraVars, variables] });

  test("builds a cluster, first within --limit and then whole", async () => {
    await applied({ ...options, limit: "node1,node2" });
    expect(await lab.exec("node3", "ls /var/lib/kubekeel 2>/dev/null || true")).toBe("");
    const before = await processes(lab, ["node1"]);

    await applied(options);
    expect((await converged(options)).nodes.filter(({ ready }) => ready)).toHaveLength(3);
    expect(await processes(lab, ["node1"])).toEqual(before);
    expect(await lab.exec("node1", "readlink /etc/kubernetes/pki")).toBe("/etc/kubernetes/ssl");
    expect(await processes(lab, ["node2"])).toHaveProperty(["node2:nginx"]);
    await (await startWorkload(lab, "node1", "node2", "node3"))();
  });

  test("rolls a kubelet setting and a proxy through the kubelets and runtimes, and takes a label back", async () => {
    const before = await processes(lab, hosts);
    const kubectl = kubectlOn(lab, "node1");
    await kubectl("label node node2 by-hand=yes");
    const proxy = { https_proxy: "http://user:pa$$%20word@127.0.0.1:9" };
    const { steps } = await applied(withVariables({ kubelet_max_pods: 77, node_labels: { owned: "yes" }, ...proxy }));

    expect(JSON.stringify(steps)).not.toContain("pa$$");
    expect(touched(before, await processes(lab, hosts))).toEqual(
      hosts.flatMap((host) => [`${host}:containerd`, `${host}:kubelet`]),
    );
    expect(await lab.exec("node2", "tr '\\0' '\\n' </proc/$(pidof containerd)/environ")).toContain(
      `HTTPS_PROXY=${proxy.https_proxy}`,
    );
    await expect
      .poll(() => kubectl("get node node3 -o jsonpath={.status.capacity.pods}"), { timeout: 60_000 })
      .toBe("77");

    options = withVariables({ kubelet_max_pods: 77, ...proxy });
    await applied(options);
    const labels = JSON.parse(await kubectl("get node node2 -o jsonpath={.metadata.labels}"));
    expect([labels["by-hand"], labels.owned]).toEqual(["yes", undefined]);
  });

  test("shows the log of an API server that a flag keeps from starting, and heals once it is taken back", async () => {
    const [problem] = await refusal(
      apply(withVariables({ kube_kubeadm_apiserver_extra_args: { "no-such-flag": "1" } })),
    );
    expect(problem).toMatchObject({ code: "service-failed", host: "node1" });
    expect(problem.details?.join("\n")).toContain("unknown flag: --no-such-flag");

    await applied(options);
    await converged(options);
  });
});
