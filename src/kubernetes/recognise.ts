import { basename, dirname } from "node:path/posix";
import type { SecretCopy } from "../backup/secrets.ts";
import { authorityKey, describeSetting, filesOf, mapOf, type Reader, type Recognised } from "../engine/recognition.ts";
import { flagsOf, type Process } from "../host/processes.ts";
import type { NodeLayout } from "../host/record.ts";
import { tokenListName } from "../pki/tokens.ts";
import type { Strings } from "../spec/cluster.ts";
import { fromYaml } from "./documents.ts";
import { describeEncryption } from "./encryption-config.ts";
import { parseKubeconfig } from "./kubeconfig.ts";
import { kubeconfigPath, paths } from "./layout.ts";

export interface RecognisedNode extends Recognised {
  /** What its own processes do not tell is empty or 0: a worker knows no subnet. */
  readonly layout: NodeLayout;
  readonly version?: string;
  /** The CA that it trusts, which tells its cluster. */
  readonly authority?: string;
  /** The URLs at which its API server keeps its data. */
  readonly etcdServers: readonly string[];
}

const serverFiles = [
  ...["client-ca-file", "requestheader-client-ca-file", "tls-cert-file", "etcd-cafile", "etcd-certfile"],
  ...["kubelet-client-certificate", "proxy-client-cert-file", "service-account-signing-key-file"],
  ...["encryption-provider-config", "token-auth-file"],
] as const;

type ServerPaths = Partial<Record<(typeof serverFiles)[number], string>>;

const kubeconfigs = ["admin", "super-admin", "controller-manager", "scheduler"];

/** A component's process and flags. Where it does not run, it has none. */
interface Component {
  readonly process?: Process;
  readonly flags: Strings;
}

type Components = Readonly<Record<"kubelet" | "server" | "manager", Component>>;

/** Undefined where neither an API server runs, nor a kubelet that has joined one. */
export function recogniseNode(reader: Reader, processes: readonly Process[]): RecognisedNode | undefined {
  const find = (name: Process["program"]): Component => {
    const process = processes.find(({ program }) => program === name);
    // Some flags had this prefix at first.
    return { process, flags: flagsOf(process?.args.map((word) => word.replace(/^--experimental-/, "--")) ?? []) };
  };
  const components = { kubelet: find("kubelet"), server: find("kube-apiserver"), manager: find("kube-controller") };
  const { kubelet, server } = components;
  const kubeconfig = parseKubeconfig(reader.text(kubelet.flags.kubeconfig));
  if (!server.process && !kubeconfig.server) return undefined;

  const named = server.process && filesOf(reader, server.process, server.flags, serverFiles);
  const own: ServerPaths = named?.paths ?? {};
  const isStacked = processes.some(({ program, setting }) => program === "etcd" && setting === "pod");
  const layout = layoutOf(reader, components, own, isStacked ? "stacked" : "external");
  const version = kubelet.process?.version;
  const parts = [
    kubelet.process &&
      `kubelet${version ? ` ${version}` : ""}, the node ${layout.name}, ${describeSetting(kubelet.process)}`,
    server.process && `kube-apiserver ${describeSetting(server.process)}, with its keys in ${layout.certDir}`,
  ];
  return {
    summary: parts.filter(Boolean).join("; "),
    layout,
    version,
    authority: reader.text(own["client-ca-file"]) ?? kubeconfig.authority,
    etcdServers: server.flags["etcd-servers"]?.split(",") ?? [],
    certificates: certificatesOf(reader, own, kubelet.flags, layout.controlPlane),
    secrets: named ? secretsOf(reader, own, layout.certDir, components.manager) : [],
    problems: named?.problems,
  };
}

function layoutOf(
  reader: Reader,
  { kubelet, server, manager }: Components,
  own: ServerPaths,
  etcd: NodeLayout["etcd"],
): NodeLayout {
  const first = (list = ""): string => list.replace(/,.*/s, "");
  const [config] = fromYaml<{ clusterDomain?: string }>(reader.text(kubelet.flags.config));
  const nodeAddress = first(kubelet.flags["node-ip"]) || (reader.facts.defaultRoute?.address ?? "");
  const { "advertise-address": advertised = nodeAddress, "bind-address": bound = "::" } = server.flags;
  const mask = manager.flags["node-cidr-mask-size"] ?? manager.flags["node-cidr-mask-size-ipv4"] ?? 24;
  const encryption = reader.text(own["encryption-provider-config"]);
  return {
    name: (kubelet.flags["hostname-override"] ?? reader.facts.hostname).toLowerCase(),
    controlPlane: server.process !== undefined,
    etcd,
    address: bound === "0.0.0.0" || bound === "::" ? advertised : bound,
    accessAddress: advertised,
    apiPort: Number(server.flags["secure-port"] ?? 6443),
    certDir: own["client-ca-file"] ? dirname(own["client-ca-file"]) : paths.pki,
    tokenDir: own["token-auth-file"] && dirname(own["token-auth-file"]),
    containerdRootDir: "",
    containerdStateDir: "",
    dnsDomain: kubelet.flags["cluster-domain"] ?? config?.clusterDomain ?? "",
    serviceSubnet: first(server.flags["service-cluster-ip-range"]),
    podSubnet: first(manager.flags["cluster-cidr"]),
    nodePrefixLength: manager.flags["allocate-node-cidrs"] === "true" ? Number(mask) : 0,
    networkPlugin: networkPluginOn(reader),
    networkMode: "",
    encryption: encryption ? describeEncryption(encryption) : "none",
  };
}

/** Only those that an inventory can name too. Many others are a `bridge`, and Multus stands before the real one. */
function networkPluginOn(reader: Reader): string {
  const [type = ""] = reader
    .folder(paths.cniConfigs)
    .filter(([path]) => /\.(conf|conflist|json)$/.test(path))
    .flatMap(([, text]) => fromYaml<{ type?: string; plugins?: readonly { type?: string }[] }>(text))
    .map((config) => String(config.plugins?.[0]?.type ?? config.type))
    .filter((one) => !one.startsWith("multus"));
  return /^(calico|flannel|cilium)(-cni)?$/.exec(type)?.[1] ?? "";
}

function certificatesOf(
  reader: Reader,
  own: ServerPaths,
  ofKubelet: Strings,
  isServer: boolean,
): ReadonlyMap<string, string> {
  const kubeletClient = `${ofKubelet["cert-dir"] ?? dirname(paths.kubeletClient)}/${basename(paths.kubeletClient)}`;
  const named = mapOf([
    ...(isServer ? kubeconfigs.map((name) => [kubeconfigPath(name), name] as const) : []),
    // Old releases of kubeadm left the first kubelet's certificate in its kubeconfig, where nothing renews it.
    [ofKubelet.kubeconfig, "kubelet"],
    [kubeletClient, "kubelet"],
    [own["client-ca-file"], "ca"],
    [own["requestheader-client-ca-file"], "front-proxy-ca"],
    [own["tls-cert-file"], "apiserver"],
    [own["kubelet-client-certificate"], "apiserver-kubelet-client"],
    [own["proxy-client-cert-file"], "front-proxy-client"],
    [own["etcd-cafile"], "etcd-ca"],
    [own["etcd-certfile"], "etcd-node"],
  ]);
  for (const path of named.keys()) reader.text(path);
  return named;
}

/** Under the names that a backup gives them, whatever they are called here. */
function secretsOf(reader: Reader, own: ServerPaths, folder: string, manager: Component): readonly SecretCopy[] {
  const ofManager = (flag: string): string | undefined =>
    manager.flags[flag] && manager.process?.onHost(manager.flags[flag]);
  // Before Kubernetes 1.20 only the controller manager signed.
  const signingKey = own["service-account-signing-key-file"] ?? ofManager("service-account-private-key-file");
  const files = mapOf([
    ["ca.crt", reader.text(own["client-ca-file"])],
    ["ca.key", authorityKey(reader, own["client-ca-file"], ofManager("cluster-signing-key-file"))],
    ["front-proxy-ca.crt", reader.text(own["requestheader-client-ca-file"])],
    ["front-proxy-ca.key", authorityKey(reader, own["requestheader-client-ca-file"])],
    ["sa.key", reader.text(signingKey)],
    ["secrets_encryption.yaml", reader.text(own["encryption-provider-config"])],
  ]);
  const tokens = mapOf([[tokenListName, reader.text(own["token-auth-file"])]]);
  // Whatever one host has is wanted, even if the host that agrees most with the others lacks it.
  return [
    { group: "kubernetes", folder, needed: ["sa.key", ...files.keys()], files },
    { group: "tokens", folder, needed: [...tokens.keys()], files: tokens },
  ];
}
