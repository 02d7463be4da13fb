import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { onTestFailed } from "vitest";
import { kubectlOn } from "./kubernetes.ts";
import type { TestLab } from "./lab.ts";

/** One replica that would rather run on `preferred`, and leaves `/srv/stopped/done` on its host if it gets to stop by itself. */
export async function deployTenant(lab: TestLab, via: string, nodes: readonly string[], preferred: string) {
  const kubectl = kubectlOn(lab, via);
  const image = await readFile(join(lab.mirror, "images", "busybox_lab.tar"));
  await Promise.all(nodes.map((node) => lab.exec(node, "ctr -n k8s.io images import -", image)));
  const labels = { app: "tenant" };
  const matchExpressions = [{ key: "kubernetes.io/hostname", operator: "In", values: [preferred] }];
  const preference = { weight: 100, preference: { matchExpressions } };
  const script = "trap 'sleep 1; touch /stopped/done; exit' TERM; sleep 365d & wait";
  const pod = {
    affinity: { nodeAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [preference] } },
    containers: [
      {
        name: "tenant",
        image: "busybox:lab",
        command: ["sh", "-c", script],
        volumeMounts: [{ name: "stopped", mountPath: "/stopped" }],
      },
    ],
    volumes: [{ name: "stopped", hostPath: { path: "/srv/stopped", type: "DirectoryOrCreate" } }],
  };
  const spec = { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: pod } };
  await kubectl(
    "apply -f -",
    JSON.stringify({ apiVersion: "apps/v1", kind: "Deployment", metadata: { name: "tenant" }, spec }),
  );
}

/** The pods with this label that are Ready and not on their way out. */
export async function servingPods(lab: TestLab, via: string, label: string) {
  const { items } = JSON.parse(await kubectlOn(lab, via)(`get pods -A -l ${label} -o json`));
  const isReady = ({ type, status }) => type === "Ready" && status === "True";
  return items
    .filter(({ metadata, status }) => !metadata.deletionTimestamp && status.conditions?.some(isReady))
    .map(({ metadata, spec, status }) => ({ uid: metadata.uid, node: spec.nodeName, address: status.podIP }));
}

/** The addresses to which the host routes pod subnets. */
export async function routedTo(lab: TestLab, host: string): Promise<string[]> {
  const routes = await lab.exec(host, "ip route");
  return [...routes.matchAll(/^\S+\/24 via (\S+)/gm)].map(([, address]) => address).sort();
}

export function showClusterOnFailure(lab: TestLab, via: string): void {
  onTestFailed(async () => {
    const kubectl = "kubectl --kubeconfig /etc/kubernetes/admin.conf --request-timeout=5s";
    const script = `${kubectl} get nodes,pods -A -o wide; ${kubectl} get events -A --sort-by=.lastTimestamp | tail -n 25`;
    const { stdout, stderr } = await lab.tryExec(via, script);
    console.error(stdout, stderr);
  });
}
