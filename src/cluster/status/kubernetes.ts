import type { Channels } from "../../engine/channels.ts";
import type { Problem } from "../../errors.ts";
import { KubernetesApi, probeApiServer } from "../../kubernetes/client.ts";
import { dnsDeploymentPath, isDnsUp, type Workload, whyNotReady } from "../../kubernetes/objects.ts";
import { readNodes } from "../../kubernetes/observe.ts";
import type { StatusReport } from "../../operations/status-report.ts";
import { adminAccess, apiEndpoints, noCredentials, type RecordedHost } from "../recorded.ts";

export async function kubernetesStatus(
  hosts: readonly RecordedHost[],
  channels: Channels,
  now: number,
): Promise<Pick<StatusReport, "apiServers" | "nodes" | "problems">> {
  const expected = hosts.flatMap(({ record }) => record.layout.node ?? record.layout.k3s ?? []);
  if (expected.length === 0) return { apiServers: [], nodes: [], problems: [] };

  // k3s runs the API server and the kubelet in its own unit, and CoreDNS only if it is asked to.
  const k3sUnits = new Map(expected.flatMap((node) => ("unit" in node ? [[node.name, node.unit] as const] : [])));
  const isK3s = k3sUnits.size > 0;
  const access = adminAccess(hosts, now);
  const probes = (access ? apiEndpoints(hosts, access) : []).map(async (server) => ({
    server,
    ...(await probeApiServer(channels, server)),
  }));
  const servers = await Promise.all(probes);
  const ready = servers.filter(({ fault }) => !fault).map(({ server }) => server);
  const api = new KubernetesApi(channels, ready);
  const [found, dns] =
    ready.length > 0 ? await Promise.all([readNodes(api), api.get<Workload>(dnsDeploymentPath)]) : [];
  const names = [...new Set([...expected.map(({ name }) => name), ...(found?.keys() ?? [])])].sort();

  const problems: Problem[] = access ? [] : [noCredentials("Kubernetes")];
  for (const { server, fault } of servers) {
    const fix = isK3s ? "see `journalctl -u k3s` there" : "see its log in /var/log/containers there";
    const cause = `the API server is not ready: ${fault}`;
    if (fault) problems.push({ code: "control-plane-degraded", host: server.host, cause, fix });
  }
  for (const name of found ? names : []) {
    const fault = whyNotReady(found?.get(name));
    const fix = `see \`journalctl -u ${k3sUnits.get(name) ?? "kubelet"}\` there`;
    if (fault) problems.push({ code: "node-not-ready", host: name, cause: fault, fix });
  }
  if (found && !isK3s && !isDnsUp(dns)) {
    const fix = "see `kubectl -n kube-system describe pods -l k8s-app=kube-dns`";
    problems.push({ code: "service-failed", cause: "no CoreDNS pod is available", fix });
  }
  return {
    apiServers: servers.map(({ server, fault }) => ({ host: server.host, ready: !fault })),
    nodes: names.map((name) => {
      const node = found?.get(name);
      return { name, ready: !whyNotReady(node), version: node?.status?.nodeInfo?.kubeletVersion || null };
    }),
    problems,
  };
}
