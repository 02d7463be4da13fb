// What adoption asks of a node's host and of the API, beyond their files. Nothing here changes either.

import { gatherReport } from "../../host/report.ts";
import { linesOf } from "../../host/script.ts";
import type { Variables } from "../../inventory/types.ts";
import type { Strings } from "../../spec/cluster.ts";
import { sh } from "../../ssh/quote.ts";
import type { Connection, RunOptions } from "../../ssh/types.ts";
import { renderScript } from "../actions/static-pods.ts";
import type { KubernetesApi } from "../client.ts";
import { fromYaml } from "../documents.ts";
import { parseKubeconfig } from "../kubeconfig.ts";
import {
  type ConfigMap,
  configMapPath,
  dnsDeploymentPath,
  imageOf,
  kubeProxyPath,
  type NodeObject,
  type Workload,
} from "../objects.ts";
import { readNodes } from "../observe.ts";
import type { PodManifest } from "./manifest.ts";

export interface FoundProgram {
  readonly path: string;
  readonly version: string;
  /** As a program's mark has it. */
  readonly stamp: string;
}

export type FoundPrograms = Partial<Record<"kubelet" | "kubeadm" | "kubectl" | "ctr", FoundProgram>>;

/** A kubelet whose program was replaced under it is not reported. Each tool is looked for beside its service first. */
const programsScript = `
set +e
program() {
  [[ -x $2 && \${2##*/} == "$1" ]] || return
  entry program "$1"; echo "$2"; stat -L -c '%s %Y %n' -- "$2"; timeout 10 "$2" "\${@:3}"
}
behind() { readlink "/proc/$(systemctl show -p MainPID --value "$1")/exe"; }
beside() { PATH=\${1%/*}:$PATH:/usr/local/bin type -P "$2"; }
{
  kubelet=$(behind kubelet)
  program kubelet "$kubelet" --version
  program kubeadm "$(beside "$kubelet" kubeadm)" version -o short
  program kubectl "$(beside "$kubelet" kubectl)" version --client
  containerd=$(behind containerd) && program ctr "$(beside "$containerd" ctr)" --version
} 2>/dev/null
true
`;

export async function findPrograms(connection: Connection, options: RunOptions): Promise<FoundPrograms> {
  const report = await gatherReport(connection, programsScript, { ...options, purpose: "find its programs" });
  const programs = [...report.all("program")].map(([name, text]) => {
    const [path, stamp, ...rest] = linesOf(text);
    return [name, { path, stamp, version: /\d+\.\d+\.\d+/.exec(rest.join(" "))?.[0] ?? "" }];
  });
  return Object.fromEntries(programs);
}

/** The manifests that the host's own kubeadm makes of this configuration, by component. */
export async function renderManifests(
  connection: Connection,
  folder: string,
  config: string,
  options: RunOptions,
): Promise<ReadonlyMap<string, PodManifest>> {
  const script = renderScript(folder, sh`<(printf %s ${config})`);
  const report = await gatherReport(connection, script, { ...options, purpose: "try kubeadm's configuration" });
  return new Map([...report.all("rendered")].map(([name, text]) => [name, fromYaml<PodManifest>(text)[0] ?? {}]));
}

export interface FoundObjects {
  readonly nodes: ReadonlyMap<string, NodeObject>;
  /** Absent unless both of kubeadm's ConfigMaps are there. */
  readonly configuration?: Variables;
  /** The server in `cluster-info`. */
  readonly published?: string;
  readonly proxy?: { readonly server?: string; readonly mode?: string };
  readonly dnsImage?: string;
}

export async function findObjects(api: KubernetesApi): Promise<FoundObjects> {
  const map = async (name: string, namespace?: string): Promise<Strings | undefined> =>
    (await api.get<ConfigMap>(configMapPath(name, namespace)))?.data;
  const [nodes, kubeadm, kubelet, info, proxyMap, proxy, dns] = await Promise.all([
    readNodes(api),
    map("kubeadm-config"),
    map("kubelet-config"),
    map("cluster-info", "kube-public"),
    map("kube-proxy"),
    api.get(kubeProxyPath),
    api.get<Workload>(dnsDeploymentPath),
  ]);
  const [proxyConfig] = fromYaml<{ mode?: string }>(proxyMap?.["config.conf"]);
  const { server } = parseKubeconfig(proxyMap?.["kubeconfig.conf"]);
  return {
    nodes,
    configuration: kubelet && fromYaml<Variables>(kubeadm?.ClusterConfiguration)[0],
    published: parseKubeconfig(info?.kubeconfig).server,
    proxy: proxy ? { server, mode: proxyConfig && (proxyConfig.mode || "iptables") } : undefined,
    dnsImage: imageOf(dns),
  };
}
