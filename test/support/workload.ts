import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { expect } from "vitest";
import { kubectlOn } from "./kubernetes.ts";
import type { TestLab } from "./lab.ts";

const labels = { app: "web" };
const selector = { matchLabels: labels };

const container = {
  name: "web",
  image: "busybox:lab",
  // As process 1 the server would ignore SIGTERM.
  command: ["sh", "-c", "trap exit TERM; echo ok >/tmp/index.html; httpd -f -p 0.0.0.0:8080 -h /tmp & wait"],
  readinessProbe: { tcpSocket: { port: 8080 }, periodSeconds: 1, timeoutSeconds: 5 },
  // It serves on until every kube-proxy has dropped it, as any service must that is to lose no request.
  lifecycle: { preStop: { sleep: { seconds: 5 } } },
};

const spread = {
  maxSkew: 1,
  topologyKey: "kubernetes.io/hostname",
  whenUnsatisfiable: "DoNotSchedule",
  nodeTaintsPolicy: "Honor",
  labelSelector: selector,
};

const objects = [
  {
    apiVersion: "apps/v1",
    kind: "Deployment",
    spec: {
      replicas: 2,
      selector,
      template: { metadata: { labels }, spec: { containers: [container], topologySpreadConstraints: [spread] } },
    },
  },
  { apiVersion: "v1", kind: "Service", spec: { selector: labels, ports: [{ port: 80, targetPort: 8080 }] } },
  { apiVersion: "policy/v1", kind: "PodDisruptionBudget", spec: { selector, minAvailable: 1 } },
].map((object) => ({ ...object, metadata: { name: "web" } }));

/** Two replicas of a web server under a disruption budget. A client on `caller` keeps calling their Service, and DNS's. */
export async function startGuardedWorkload(lab: TestLab, via: string, workers: readonly string[], caller: string) {
  const kubectl = kubectlOn(lab, via);
  const image = await readFile(join(lab.mirror, "images", "busybox_lab.tar"));
  await Promise.all(workers.map((host) => lab.exec(host, "ctr -n k8s.io images import -", image)));
  await kubectl("apply -f -", JSON.stringify({ apiVersion: "v1", kind: "List", items: objects }));
  await kubectl("rollout status deployment web --timeout=120s");

  const call = `curl -s -m 10 http://${await kubectl("get service web -o jsonpath={.spec.clusterIP}")}/`;
  const dns = await kubectl("-n kube-system get service kube-dns -o jsonpath={.spec.clusterIP}");
  const dial = `timeout 10 bash -c '</dev/tcp/${dns}/53'`;
  await lab.exec(caller, `until ${call} && ${dial}; do ((SECONDS < 120)); sleep 0.2; done`);
  const loop = `while sleep 0.2; do
    ${dial} || echo "no DNS server at $(date +%T)"
    ${call} || echo "error $? at $(date +%T)"
  done >>/run/answers`;
  await lab.exec(caller, "cat >/run/caller.sh; systemd-run --quiet --unit caller bash /run/caller.sh", loop);

  return {
    /** `NAME NODE` of each replica. */
    replicas: async () =>
      (await kubectl("get pods -l app=web --no-headers -o custom-columns=:.metadata.name,:.spec.nodeName"))
        .split("\n")
        .map((line) => line.replace(/ +/, " ")),
    setBudget: (minAvailable: number) =>
      kubectl(`patch pdb web --type merge -p '{"spec":{"minAvailable":${minAvailable}}}'`),
    /** Since the last call of this. */
    async expectEveryCallAnswered() {
      const answers = (
        await lab.exec(caller, "systemctl is-active -q caller; cat /run/answers; : >/run/answers")
      ).split("\n");
      expect(answers.length).toBeGreaterThan(20);
      expect.soft(answers.filter((answer) => answer !== "ok")).toEqual([]);
    },
  };
}
