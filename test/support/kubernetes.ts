import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { quote } from "shlex";
import { expect } from "vitest";
import { patience } from "./cluster.ts";
import type { TestLab } from "./lab.ts";

export function kubectlOn(lab: TestLab, host: string) {
  return (args: string, input?: string) =>
    lab.exec(host, `kubectl --kubeconfig /etc/kubernetes/admin.conf ${args}`, input);
}

/** Starts a web server on one node and a client on another. Resolves to a call from the client by the Service's name. */
export async function startWorkload(lab: TestLab, via: string, serverNode: string, clientNode: string) {
  const kubectl = kubectlOn(lab, via);
  const image = await readFile(join(lab.mirror, "images", "busybox_lab.tar"));
  for (const node of new Set([serverNode, clientNode])) await lab.exec(node, "ctr -n k8s.io images import -", image);

  const pod = (name: string, nodeName: string, script: string) => ({
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name, labels: { app: name } },
    spec: {
      nodeName,
      terminationGracePeriodSeconds: 0,
      containers: [{ name, image: "busybox:lab", command: ["sh", "-c", script] }],
    },
  });
  // The page tells the caller's address, as the server sees it.
  const page = `#!/bin/sh\nprintf 'Content-Type: text/plain\\n\\n%s' "$REMOTE_ADDR"`;
  const serve = `mkdir -p /www/cgi-bin; echo ${quote(page)} >/www/cgi-bin/who; chmod +x /www/cgi-bin/who; exec httpd -f -p 0.0.0.0:8080 -h /www`;
  const service = {
    apiVersion: "v1",
    kind: "Service",
    metadata: { name: "server" },
    spec: { selector: { app: "server" }, ports: [{ port: 80, targetPort: 8080 }] },
  };
  const items = [pod("server", serverNode, serve), service, pod("client", clientNode, "exec sleep 365d")];
  await kubectl("wait --for=create serviceaccount/default --timeout=120s");
  await kubectl("apply -f -", JSON.stringify({ apiVersion: "v1", kind: "List", items }));

  return async function expectAnswer() {
    const call = async () => {
      const seen = await kubectl(
        "exec client -- timeout 5 wget -qO- http://server.default.svc.cluster.local/cgi-bin/who",
      );
      return seen === (await kubectl("get pod client -o jsonpath={.status.podIP}")) ? "the client's own address" : seen;
    };
    await expect.poll(call, { ...patience, timeout: 240_000, interval: 1000 }).toBe("the client's own address");
  };
}

/** The status with which the API answers on this host's own port 6443. */
export function localApiStatus(lab: TestLab, host: string, options = ""): Promise<string> {
  const curl = "curl -s -m 10 -o /dev/null -w '%{http_code}' --cacert /etc/kubernetes/pki/ca.crt";
  return lab.exec(host, `${curl} ${options || "https://127.0.0.1:6443/version"} || true`);
}

/** Reads the host's own Node through its balancer, again and again. Resolves to a way to stop and see the statuses. */
export async function startProbing(lab: TestLab, host: string): Promise<() => Promise<string[]>> {
  const pair = "/var/lib/kubelet/pki/kubelet-client-current.pem";
  const curl = `curl -s -m 20 -o /dev/null -w '%{http_code}\\n' --cacert /etc/kubernetes/pki/ca.crt --cert ${pair}`;
  await lab.exec(host, "rm -f /run/stop-probing");
  const probing = lab.exec(
    host,
    `until [[ -e /run/stop-probing || $SECONDS -gt 600 ]]; do ${curl} https://127.0.0.1:6443/api/v1/nodes/${host} || true; sleep 0.2; done`,
  );
  return async () => {
    await lab.exec(host, "touch /run/stop-probing");
    return (await probing).split("\n");
  };
}

/** Each long-running program of the cluster with its process ID, by host. */
export async function processes(lab: TestLab, hosts: readonly string[]): Promise<Record<string, string>> {
  const list = "ps -eo comm=,pid= | grep -E '^(etcd|containerd|kubelet|kube-[a-z]+|haproxy|nginx) '";
  const listings = await Promise.all(hosts.map((host) => lab.exec(host, list)));
  const found: Record<string, string> = {};
  for (const [index, listing] of listings.entries()) {
    for (const [name, id] of listing.split("\n").map((line) => line.split(/ +/))) {
      const key = `${hosts[index]}:${name}`;
      found[key] = `${found[key] ?? ""} ${id}`;
    }
  }
  return found;
}
