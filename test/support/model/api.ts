import type { ApiHealth } from "../../../src/kubernetes/client.ts";
import { configMapPath, dnsDeploymentPath, kubeProxyPath, nodesPath } from "../../../src/kubernetes/objects.ts";
import { hasQuorum, listenerOn } from "./etcd.ts";
import type { Host } from "./host.ts";
import { firstAnswer } from "./parts.ts";
import { addressIn, documentsOf, isTrusted, kubeletCertificate, manifestOf, runningVersion } from "./services.ts";
import type { World } from "./world.ts";

const pki = "/etc/kubernetes/pki";

export function apiHealth(world: World, host: Host): ApiHealth {
  if (!host.isUp("kube-apiserver"))
    return firstAnswer("apiHealth", world, host) ?? { answers: false, fault: "it does not answer" };
  const certificate = host.read(`${pki}/apiserver.crt`);
  // It goes on with the certificate that it has when the file is gone.
  const isAccepted =
    !certificate ||
    [host.address, ...host.aliases].some((address) => world.all().some((peer) => trusts(peer, certificate, address)));
  if (!isAccepted) return { answers: false, fault: "it does not answer" };
  return { answers: true, fault: reachesEtcd(world, host) ? undefined : "it fails the check etcd" };
}

/** Through the endpoints that it was started with. */
function reachesEtcd(world: World, host: Host): boolean {
  const [{ etcd }] = documentsOf(host.service("kube-apiserver").loaded.get(manifestOf("kube-apiserver")));
  return etcd.external.endpoints.some((url: string) => {
    const server = world.dial(host, addressIn(url));
    const member = server && listenerOn(server, addressIn(url), Number(url.slice(url.lastIndexOf(":") + 1)));
    return member && hasQuorum(world, server, member.unit);
  });
}

function trusts(host: Host, certificate?: string, address?: string): boolean {
  return isTrusted(certificate, host.read(`${pki}/ca.crt`), address);
}

export const isApiUp = (world: World) => world.all().some((host) => !apiHealth(world, host).fault);

export function isReporting(world: World, host: Host): boolean {
  if (!host.services.has("kubelet")) return firstAnswer("isReporting", world, host) ?? false;
  const runs = host.isUp("kubelet") && host.isUp("containerd");
  const hasRoute = host.isUp("kube-apiserver") || !host.services.has("api-balancer") || host.isUp("api-balancer");
  return runs && hasRoute && trusts(host, host.read(kubeletCertificate)) && isApiUp(world);
}

/** What the kubelets and the controllers do by themselves. */
export function reconcile(world: World): void {
  if (!world.all().some((host) => host.isUp("kube-apiserver")) || !isApiUp(world)) return;
  const hasPlugin = [...world.objects.keys()].some((path) => path.includes("/daemonsets/") && path !== kubeProxyPath);
  const ready = world.all().filter((host) => {
    const path = `${nodesPath}/${host.name}`;
    const reports = isReporting(world, host);
    if (!reports && !world.objects.get(path)?.status) return false;
    const isReady = reports && (hasPlugin || host.filesIn("/etc/cni/net.d").length > 0);
    const conditions = [{ type: "Ready", status: isReady ? "True" : reports ? "False" : "Unknown" }];
    const nodeInfo = reports ? { kubeletVersion: `v${runningVersion(host, "kubelet")}` } : undefined;
    world.patch(path, { metadata: { name: host.name }, status: { nodeInfo, conditions } });
    return isReady;
  });
  if (world.objects.has(dnsDeploymentPath))
    world.patch(dnsDeploymentPath, { status: { availableReplicas: ready.length } });
}

export function runKubeadm(world: World, phase: readonly string[], config: string): void {
  const [, { controlPlaneEndpoint }] = documentsOf(config);
  const kubeconfig = JSON.stringify({ clusters: [{ cluster: { server: `https://${controlPlaneEndpoint}` } }] });
  const made = {
    "bootstrap-token": { [configMapPath("cluster-info", "kube-public")]: { data: {} } },
    "upload-config": {
      [configMapPath("kubeadm-config")]: { data: {} },
      [configMapPath("kubelet-config")]: { data: {} },
    },
    "kube-proxy": { [configMapPath("kube-proxy")]: { data: { "kubeconfig.conf": kubeconfig } }, [kubeProxyPath]: {} },
    coredns: { [dnsDeploymentPath]: {} },
  }[phase[0] === "addon" ? phase[1] : phase[0]];
  for (const [path, object] of Object.entries(made)) world.patch(path, object);
}

/** The API's REST interface, as far as kubekeel's own client uses it. */
export function answerApi(world: World, server: Host, headers, text: string) {
  const { answers, fault } = apiHealth(world, server);
  if (!answers) return { silence: fault };
  const [path, query] = headers[":path"].split("?");
  const request = {
    method: headers[":method"] ?? "GET",
    path,
    query: new URLSearchParams(query),
    body: text && JSON.parse(text),
  };
  const own = () => {
    const body = serve(world, request);
    return { status: body ? 200 : 404, body };
  };
  const { status = 200, body = {} } = fault ? { status: 500 } : (firstAnswer("serve", world, request) ?? own());
  return { headers: { ":status": status }, body: Buffer.from(JSON.stringify(body)) };
}

function serve(world: World, { method, path, body }): object | undefined {
  if (path === "/readyz") return {};
  if (path === "/api/v1") return { resources: [{ name: "configmaps", kind: "ConfigMap", namespaced: true }] };
  if (method === "POST") return world.patch(`${path}/${body.metadata.name}`, body);
  if (method === "PATCH") return world.patch(path, body);
  if (method === "DELETE") return world.objects.delete(path) ? {} : undefined;
  if (path !== nodesPath) return world.objects.get(path);
  return { items: [...world.objects].filter(([key]) => key.startsWith(nodesPath)).map(([, node]) => node) };
}
