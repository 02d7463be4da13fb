// Builds a cluster on five lab hosts with the built command, and calls a pod through its Service.
import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join, relative } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { join as shellJoin } from "shlex";
import type { LabReport } from "../src/operations/lab.ts";

const labName = "demo";
const kubekeel = ["node", relative(".", join(import.meta.dirname, "../dist/cli.js"))];
const kubectl = ["sudo", "kubectl", "--kubeconfig", "/etc/kubernetes/admin.conf"];

function heading(text: string): void {
  console.log(`\n== ${text}`);
}

function attempt([program = "", ...args]: readonly string[], input?: string | Buffer) {
  return spawnSync(program, args, { input, encoding: "utf8" });
}

/** Ends the demo if the command fails. Its standard output is shown, unless it is asked for. */
function run(command: readonly string[], options: { input?: string | Buffer; capture?: boolean } = {}): string {
  const [program = "", ...args] = command;
  const { status, stdout } = spawnSync(program, args, {
    input: options.input,
    encoding: "utf8",
    stdio: [options.input ? "pipe" : "ignore", options.capture ? "pipe" : "inherit", "inherit"],
  });
  if (status !== 0) giveUp(`${stdout ?? ""}This failed: ${shellJoin(command)}`);
  return stdout ?? "";
}

function giveUp(reason: string): never {
  console.error(`\n${reason}\nRun the demo again to go on, or remove its hosts:\n  ${removal()}`);
  process.exit(1);
}

/** A command as the user would type it. */
function typed(command: readonly string[]): string {
  return `${process.env.SUDO_USER ? 'sudo env "PATH=$PATH" ' : ""}${shellJoin(command)}`;
}

function removal(): string {
  return typed([...kubekeel, "lab", "down", "--name", labName]);
}

function deployment(name: string, node: string, script: string): object {
  const labels = { app: name };
  const container = { name, image: "busybox:lab", imagePullPolicy: "Never", command: ["sh", "-c", script] };
  const pod = { nodeSelector: { "kubernetes.io/hostname": node }, containers: [container] };
  return {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name },
    spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: pod } },
  };
}

function workload(serverNode: string, clientNode: string): string {
  const serve = `echo "Hello from the pod $HOSTNAME on ${serverNode}" >/tmp/index.html && exec httpd -f -p 8080 -h /tmp`;
  const service = {
    apiVersion: "v1",
    kind: "Service",
    metadata: { name: "hello" },
    spec: { selector: { app: "hello" }, ports: [{ port: 80, targetPort: 8080 }] },
  };
  const items = [deployment("hello", serverNode, serve), service, deployment("client", clientNode, "exec sleep 365d")];
  return JSON.stringify({ apiVersion: "v1", kind: "List", items });
}

/** kube-proxy and DNS learn of a new Service a moment after its pod is ready. */
async function firstAnswer(command: readonly string[]): Promise<string> {
  const deadline = Date.now() + 60_000;
  for (;;) {
    const { status, stdout, stderr } = attempt(command);
    if (status === 0) return stdout;
    if (Date.now() > deadline) giveUp(`${stderr}The Service did not answer.`);
    await sleep(500);
  }
}

heading("Starting 3 control-plane hosts and 2 workers");
const lab: LabReport = JSON.parse(run([...kubekeel, "lab", "up", "--name", labName, "--json"], { capture: true }));
const hostsWith = (role: string) => lab.hosts.filter((host) => host.roles.some((own) => own === role));
const [controlPlane = ""] = hostsWith("control-plane").map((host) => host.name);
const [serverNode = "", clientNode = ""] = hostsWith("worker").map((host) => host.name);
const on = (host: string, command: readonly string[]) => [lab.ssh, host, shellJoin(command)];
const onCluster = (...args: string[]) => on(controlPlane, [...kubectl, ...args]);

const apply = [...kubekeel, "apply", "-i", lab.inventory, "--mirror", lab.mirror];
heading(shellJoin([...apply, "--yes"]));
run([...apply, "--yes"]);
run(onCluster("get", "nodes"));

heading(`Starting a web server on ${serverNode} and a client on ${clientNode}`);
const image = readFileSync(join(lab.mirror, "images", "busybox_lab.tar"));
for (const node of [serverNode, clientNode]) {
  run(on(node, ["sudo", "ctr", "-n", "k8s.io", "images", "import", "-"]), { input: image, capture: true });
}
run(onCluster("apply", "-f", "-"), { input: workload(serverNode, clientNode) });
run(onCluster("wait", "--for=condition=Available", "--timeout=180s", "deployment/hello", "deployment/client"));

const call = ["wget", "-q", "-O", "-", "http://hello.default.svc.cluster.local"];
heading(`In the client: ${shellJoin(call)}`);
process.stdout.write(await firstAnswer(onCluster("exec", "deployment/client", "--", "timeout", "5", ...call)));

heading("The cluster is yours");
console.log(`See how it is:
  ${typed([...kubekeel, "status", "-i", lab.inventory])}
Use kubectl:
  ${typed([lab.ssh, controlPlane, ...kubectl, "get", "pods", "-A"])}
Put a setting in ${join(lab.inventory, "group_vars/all/mine.yml")}, and roll it out:
  ${typed(apply)}
Remove it all:
  ${removal()}`);
