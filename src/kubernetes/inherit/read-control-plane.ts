import { dirname } from "node:path/posix";
import type { Reader } from "../../engine/recognition.ts";
import { flagsOf } from "../../host/processes.ts";
import { namesOf, parseCertificate, subjectOf } from "../../pki/parse.ts";
import { tokenFileName } from "../../pki/tokens.ts";
import type { Strings } from "../../spec/cluster.ts";
import { isWithin } from "../../spec/formats.ts";
import type { InheritedControlPlane } from "../../spec/inheritance/node.ts";
import { leafNames } from "../certificate-table.ts";
import { fromYaml } from "../documents.ts";
import { parseKubeconfig } from "../kubeconfig.ts";
import { type Component, componentNames, kubeconfigPath, manifestPath, pairPaths } from "../layout.ts";
import { hostPathsOf, mountsOf, type PodManifest, wordsOf } from "./manifest.ts";

export interface FoundControlPlane extends Pick<InheritedControlPlane, "subjects"> {
  readonly pods: Readonly<Record<Component, PodManifest>>;
  readonly flags: Readonly<Record<Component, Strings>>;
  readonly version: string;
  readonly repository: string;
  readonly apiNames: readonly string[];
  /** What its flags and mounts bring in, beside the files that kubekeel keeps itself. */
  readonly files: readonly { readonly path: string; readonly flag?: string }[];
  /** On the host. */
  readonly encryptionFile?: string;
  readonly tokens?: { readonly path: string; readonly accounts: readonly string[] };
  /** Why kubekeel could not keep it. */
  readonly faults: readonly string[];
}

export const kubeconfigNames = ["admin", "super-admin", "controller-manager", "scheduler"] as const;

/** kubekeel renews and replaces these files, so the flags must name them. */
function keptFiles(certDir: string): Readonly<Record<Component, Strings>> {
  const inFolder = (files: Strings): Strings =>
    Object.fromEntries(Object.entries(files).map(([flag, name]) => [flag, `${certDir}/${name}`]));
  const logins = (name: string): Strings =>
    Object.fromEntries(
      ["", "authentication-", "authorization-"].map((use) => [`${use}kubeconfig`, kubeconfigPath(name)]),
    );
  const authorities = { "client-ca-file": "ca.crt", "requestheader-client-ca-file": "front-proxy-ca.crt" };
  return {
    "kube-apiserver": inFolder({
      ...authorities,
      "tls-cert-file": "apiserver.crt",
      "tls-private-key-file": "apiserver.key",
      "kubelet-client-certificate": "apiserver-kubelet-client.crt",
      "kubelet-client-key": "apiserver-kubelet-client.key",
      "proxy-client-cert-file": "front-proxy-client.crt",
      "proxy-client-key-file": "front-proxy-client.key",
      "service-account-key-file": "sa.pub",
      "service-account-signing-key-file": "sa.key",
    }),
    "kube-controller-manager": {
      ...logins("controller-manager"),
      ...inFolder({
        ...authorities,
        "root-ca-file": "ca.crt",
        "cluster-signing-cert-file": "ca.crt",
        "cluster-signing-key-file": "ca.key",
        "service-account-private-key-file": "sa.key",
      }),
    },
    "kube-scheduler": logins("scheduler"),
  };
}

export function byComponent<T>(make: (component: Component) => T): Readonly<Record<Component, T>> {
  return Object.fromEntries(componentNames.map((name) => [name, make(name)])) as Record<Component, T>;
}

export function readControlPlane(reader: Reader, certDir: string): FoundControlPlane {
  const pods = byComponent((name) => fromYaml<PodManifest>(reader.text(manifestPath(name)))[0] ?? {});
  const flags = byComponent((name) => flagsOf(wordsOf(pods[name])));
  const server = pods["kube-apiserver"];
  const [, repository = "", version = ""] =
    /^(.+)\/kube-apiserver:v(\d+\.\d+\.\d+)$/.exec(server.spec?.containers?.[0]?.image ?? "") ?? [];
  const { "encryption-provider-config": encryption, "token-auth-file": tokenList } = flags["kube-apiserver"];
  const encryptionFile = encryption && onHost(server, encryption);
  const accounts = reader
    .text(tokenList && onHost(server, tokenList))
    ?.split("\n")
    .map((line) => line.split(",")[1] ?? "");

  const pems = [
    ...leafNames.map((name) => [name, reader.text(pairPaths(certDir, name).certificate)] as const),
    ...kubeconfigNames.map((name) => [name, parseKubeconfig(reader.text(kubeconfigPath(name))).certificate] as const),
  ];
  const subjects = pems.flatMap(([name, pem]) => {
    const certificate = parseCertificate(pem);
    const { commonName = "", organization } = certificate ? subjectOf(certificate) : {};
    return certificate ? [[name, { commonName, organization }] as const] : [];
  });
  const served = parseCertificate(pems[0]?.[1]);
  const ownPlace = `${certDir}/secrets_encryption.yaml`;
  const isRivalled = encryptionFile && ![undefined, reader.text(encryptionFile)].includes(reader.text(ownPlace));

  const kept = keptFiles(certDir);
  const faults = [
    ...componentNames.flatMap((name) => faultsOfPod(name, pods[name], `${repository}/${name}:v${version}`, kept[name])),
    ...pems.flatMap(([name, pem]) =>
      pem || name === "super-admin" ? [] : [`it has no certificate ${name} where kubeadm puts it`],
    ),
    ...subjects.flatMap(([name, { organization }]) =>
      organization?.includes(",")
        ? [`its certificate ${name} names the groups ${organization}, and a renewal would keep only one`]
        : [],
    ),
    ...(isRivalled ? [`its API server uses ${encryptionFile}, and ${ownPlace} holds other keys`] : []),
  ];
  const files = componentNames.flatMap((name) => filesOf(reader, name, pods[name], certDir));
  return {
    pods,
    flags,
    version,
    repository,
    subjects: Object.fromEntries(subjects),
    apiNames: served ? namesOf(served) : [],
    files: files.filter(({ path }) => path !== encryptionFile),
    encryptionFile,
    tokens:
      tokenList && accounts && onHost(server, tokenList) === tokenList ? { path: tokenList, accounts } : undefined,
    faults,
  };
}

function faultsOfPod(name: Component, pod: PodManifest, image: string, kept: Strings): readonly string[] {
  const [container, ...others] = pod.spec?.containers ?? [];
  if (!container) return [`it has no ${manifestPath(name)}`];
  const words = wordsOf(pod);
  const isPlain = container.name === name && !container.args && words.every((word) => word.startsWith("--"));
  if (others.length > 0 || pod.spec?.initContainers || !isPlain) {
    return [`${manifestPath(name)} has more than kubeadm's one container, with a command of whole flags`];
  }
  if (container.image !== image)
    return [`its ${name} runs ${container.image}, where all three parts must be kubeadm's images of one release`];
  return words.flatMap((word) => {
    const [, flag = "", value] = /^--([^=]+)=(.+)$/.exec(word) ?? [];
    return kept[flag] && kept[flag] !== value
      ? [`its ${name} runs with ${word}, and kubekeel renews only ${kept[flag]}`]
      : [];
  });
}

function onHost(pod: PodManifest, path: string): string | undefined {
  const [deepest] = mountsOf(pod)
    .map(({ mount, volume }) => ({
      at: mount.mountPath.replace(/\/$/, ""),
      from: volume.hostPath?.path.replace(/\/$/, ""),
    }))
    .filter(({ at }) => isWithin(path, at))
    .sort((a, b) => b.at.length - a.at.length);
  return deepest?.from && deepest.from + path.slice(deepest.at.length);
}

/** The system's own trust stores, which kubeadm and Kubespray mount. */
const systemFolders = /^\/(etc\/(ssl|pki|ca-certificates)|usr|lib|run|var\/(run|log))(\/|$)/;

/** The files that flags name, and those in the other mounts, since one file may name the next. */
function filesOf(reader: Reader, name: Component, pod: PodManifest, certDir: string): FoundControlPlane["files"] {
  const [flags, kept] = [flagsOf(wordsOf(pod)), keptFiles(certDir)[name]];
  const named = wordsOf(pod).flatMap((word) => {
    const [, flag = "", value = ""] = /^--([^=]+)=(.*)$/.exec(word) ?? [];
    if (flag in kept || /^(etcd-|audit-log-|log-)/.test(flag)) return [];
    const found = value.split(/[,:]/).flatMap((path) => (path.startsWith("/") && onHost(pod, path)) || []);
    return found.map((path) => ({ path, flag: `${name}.${flag}` }));
  });
  const log = onHost(pod, flags["audit-log-path"] ?? "");
  const ofEtcd = ["cafile", "certfile"].map((file) => dirname(onHost(pod, flags[`etcd-${file}`] ?? "") ?? "/"));
  const mounted = hostPathsOf(pod)
    .filter((path) => !systemFolders.test(path) && ![certDir, dirname(certDir), ...ofEtcd].includes(path))
    .filter((path) => !log || !isWithin(log, path))
    .flatMap((path) => [path, ...reader.folder(path).map(([inside]) => inside)]);
  const isOthers = (path: string): boolean => !Object.values(kept).includes(path) && !path.endsWith(tokenFileName(""));
  // Only text arrives whole.
  const isText = (path: string): boolean => {
    const [text, stat] = [reader.text(path), reader.stat(path)];
    return text !== undefined && Buffer.byteLength(text) === stat?.size;
  };
  return [...named, ...mounted.map((path) => ({ path }))].filter(({ path }) => isOthers(path) && isText(path));
}
