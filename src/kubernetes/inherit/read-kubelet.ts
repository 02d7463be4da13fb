import { isDeepStrictEqual } from "node:util";
import type { Reader } from "../../engine/recognition.ts";
import { flagsOf, type Process } from "../../host/processes.ts";
import type { Variables } from "../../inventory/types.ts";
import { wholeFlags } from "../../spec/build/inherited.ts";
import { isWithin } from "../../spec/formats.ts";
import type { AdoptedNode, NodeInheritance } from "../../spec/inheritance/node.ts";
import { fromYaml } from "../documents.ts";
import { parseKubeconfig } from "../kubeconfig.ts";
import { componentNames, manifestPath, pairPaths, paths } from "../layout.ts";
import { recogniseBalancer } from "./balancer.ts";
import { flagsInKubeadmFile, parseKubeletConfig } from "./kubelet.ts";
import { hostPathsOf, type PodManifest } from "./manifest.ts";
import { addressOf, isLoopback } from "./servers.ts";

export interface FoundKubelet extends Pick<AdoptedNode, "kubeletConfigFile" | "kubeadmFlags"> {
  readonly kubelet: NodeInheritance["kubelet"];
  readonly server?: string;
  readonly balancer?: ReturnType<typeof recogniseBalancer>;
  readonly hostsFile: string;
  /** Why kubekeel could not keep it. */
  readonly faults: readonly string[];
}

/** The flags that kubekeel relies on, each with the value that it must have, and whether it may be left out for that. */
const fixedFlags = [
  ["kubeconfig", paths.kubeletKubeconfig, false],
  ["bootstrap-kubeconfig", paths.bootstrapKubeconfig, false],
  ["root-dir", paths.kubeletDir, true],
  ["cert-dir", `${paths.kubeletDir}/pki`, true],
] as const;

export function readKubelet(reader: Reader, process: Process, certDir: string, isServer: boolean): FoundKubelet {
  const words = wholeFlags(process.args);
  const flags = flagsOf(words);
  const config = parseKubeletConfig(reader.text(flags.config));
  const { server } = parseKubeconfig(reader.text(paths.kubeletKubeconfig));
  const dialled = addressOf(server);
  const isBalanced = dialled !== undefined && isLoopback(dialled) && !isServer;
  const balancer = isBalanced ? recogniseBalancer(reader, dialled.port) : undefined;
  const inKubeadmFile = flagsInKubeadmFile(reader.text(paths.kubeletFlags));

  const faults = [
    process.unit !== "kubelet" || process.setting !== "host"
      ? "its kubelet does not run as kubelet.service"
      : undefined,
    config ? undefined : "its kubelet has no configuration file that can be read",
    ...fixedFlags.map(([name, needed, isDefault]) =>
      (flags[name]?.replace(/\/$/, "") ?? (isDefault && needed)) === needed
        ? undefined
        : `its kubelet runs with ${flags[name] ?? "nothing"} for --${name}, and kubekeel needs ${needed}`,
    ),
    ...faultsOfSettings(reader, flags, config ?? {}, certDir),
    reader.text(paths.kubeletClient)
      ? undefined
      : `its kubelet has no ${paths.kubeletClient}, so it does not renew its certificate`,
    isBalanced && !balancer
      ? `its kubelet dials ${server}, where no static pod of nginx or haproxy lists the API servers by address`
      : undefined,
    ...faultsOfPods(reader, certDir),
    ...faultsOfNetwork(reader),
  ];
  return {
    kubelet: { config: config ?? {}, flags: words },
    kubeletConfigFile: flags.config ?? "",
    kubeadmFlags: process.environmentFiles.includes(paths.kubeletFlags)
      ? inKubeadmFile.filter((word) => words.includes(word))
      : undefined,
    server,
    balancer,
    hostsFile: reader.text("/etc/hosts") ?? "",
    faults: faults.filter((fault) => fault !== undefined),
  };
}

function faultsOfSettings(
  reader: Reader,
  flags: Variables,
  config: Variables,
  certDir: string,
): readonly (string | undefined)[] {
  const manifests = String(flags["pod-manifest-path"] ?? config.staticPodPath ?? "nowhere").replace(/\/$/, "");
  const socket = String(
    flags["container-runtime-endpoint"] || config.containerRuntimeEndpoint || "/run/containerd/containerd.sock",
  );
  const { x509 } = (config.authentication ?? {}) as { x509?: { clientCAFile?: string } };
  const [trusted, own] = [
    String(flags["client-ca-file"] ?? x509?.clientCAFile ?? ""),
    pairPaths(certDir, "ca").certificate,
  ];
  // Kubespray links kubeadm's folder to its own.
  const isLinked = trusted === pairPaths(paths.pki, "ca").certificate && isSameFile(reader, trusted, own);
  const serving = flags["tls-cert-file"] ?? config.tlsCertFile;
  return [
    manifests === paths.manifests
      ? undefined
      : `its kubelet takes static pods from ${manifests}, and kubekeel needs ${paths.manifests}`,
    /^(unix:\/\/)?(\/var)?\/run\/containerd\/containerd\.sock$/.test(socket)
      ? undefined
      : `its runtime is at ${socket}, and kubekeel needs containerd at its usual socket`,
    !trusted || trusted === own || isLinked
      ? undefined
      : `its kubelet trusts ${trusted}, and a new CA would reach only ${own}`,
    serving ? `its kubelet serves with ${serving}, which kubekeel would not renew` : undefined,
  ];
}

function isSameFile(reader: Reader, one: string, other: string): boolean {
  const [first, second] = [reader.stat(one), reader.stat(other)];
  return first !== undefined && isDeepStrictEqual(first, second);
}

/** Other static pods are left alone, which is safe only while they need nothing that kubekeel replaces. */
function faultsOfPods(reader: Reader, certDir: string): readonly string[] {
  return reader.folder(paths.manifests).flatMap(([path, text]) => {
    const [pod = {}] = fromYaml<PodManifest>(text);
    const name = pod.metadata?.name ?? "";
    if (name === "etcd" || (path === manifestPath(name) && componentNames.some((one) => one === name))) return [];
    if (componentNames.some((one) => one === name))
      return [`${path} is a second manifest of ${name}, which the kubelet may prefer`];
    const isReplaced = (mounted: string): boolean =>
      [certDir, paths.pki].some((folder) => isWithin(mounted, folder)) ||
      /^\/etc\/kubernetes(\/[\w-]+\.conf)?$/.test(mounted);
    const mounted = hostPathsOf(pod).find(isReplaced);
    return mounted ? [`its static pod ${name} mounts ${mounted}, and would not learn of a renewal`] : [];
  });
}

function faultsOfNetwork(reader: Reader): readonly string[] {
  const [path] = reader.folder(paths.cniConfigs).find(([, text]) => /"etcd_endpoints"\s*:\s*"[^"]/.test(text)) ?? [];
  const [copy] = reader.folder("/etc/cilium/certs")[0] ?? [];
  const trace = path ?? copy;
  return trace
    ? [`${trace} shows that its network plugin has certificates for etcd, which kubekeel would not renew`]
    : [];
}
