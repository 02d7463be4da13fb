import { X509Certificate } from "node:crypto";
import { parseAllDocuments } from "yaml";
import type { Host } from "./host.ts";
import { memo } from "./memo.ts";

// How the real programs behave. Nothing here asks the planners, whose view of it is what the tests check.

export const etcdUnits = ["etcd", "etcd-events"];
export const pods = ["api-balancer", "kube-apiserver", "kube-controller-manager", "kube-scheduler"];
export const kubeletCertificate = "/var/lib/kubelet/pki/kubelet-client-current.pem";

export const manifestOf = (pod: string) => `/etc/kubernetes/manifests/${pod}.yaml`;
export const documentsOf = memo((text: string) => parseAllDocuments(text).map((document) => document.toJS()));

/** The files that a service reads as it starts and never again. It cannot start without them. */
export function filesReadOnce(host: Host, service: string): string[] {
  if (pods.includes(service)) return [manifestOf(service), ...podFiles(host, service)];
  const path = `/etc/systemd/system/${service}.service`;
  const unit = host.read(path) ?? "";
  const named = [...unit.matchAll(/(?:^EnvironmentFile=|--config[= ]|--kubeconfig=|sh -e )(\/\S+)/gm)];
  const trusted = etcdUnits.includes(service) ? [etcdEnvironment(host, service).ETCD_TRUSTED_CA_FILE] : [];
  const program = ["kubelet", "containerd"].includes(service) ? [programOf(unit)] : [];
  return [path, ...program, ...named.map(([, file]) => file), ...trusted];
}

const programOf = (unit = "") => /^ExecStart="?([^"\s]+)/m.exec(unit)?.[1];

/** The version of a node's program or static pod as it was started, whatever the disk has now. */
export function runningVersion(host: Host, service: string): string | undefined {
  const { loaded } = host.service(service);
  const text = pods.includes(service)
    ? /:v[\d.]+"/.exec(loaded?.get(manifestOf(service)) ?? "")?.[0]
    : loaded?.get(programOf(loaded.get(`/etc/systemd/system/${service}.service`)));
  return /\d+\.\d+\.\d+/.exec(text ?? "")?.[0];
}

function podFiles(host: Host, pod: string): string[] {
  const manifest = host.read(manifestOf(pod));
  if (manifest === undefined) return [];
  if (pod !== "api-balancer") return documentsOf(manifest)[0].readsOnce;
  return [`/etc/kubernetes/balancer/${manifest.includes("haproxy") ? "haproxy.cfg" : "nginx.conf"}`];
}

export function etcdEnvironment(host: Host, unit: string): Record<string, string> {
  const own = parseEnvironment(host.read(`/etc/${unit}.env`) ?? "");
  const bootstrap = host.read(`/run/kubekeel/${unit}-bootstrap.env`);
  return bootstrap ? { ...own, ...parseEnvironment(bootstrap) } : own;
}

/** What etcd was started with. */
export interface EtcdProcess {
  readonly environment: Record<string, string>;
  readonly version: string;
  readonly minor: number;
  /** Where its log is on the host. */
  readonly logDir: string;
  readonly authority: string;
  readonly clientListeners: readonly string[];
  readonly peerListener: string;
  readonly peerAddress: string;
  readonly since: number;
  /** The address for which its peers have accepted its certificate. */
  readonly acceptedFrom?: string;
}

export const imagePath = (runtime: string, image: string) => `/images/${runtime}/${image}`;

/** A program's file, and an image's, hold its version. */
export function etcdProgram(host: Host, unit: string): string | undefined {
  const service = host.read(`/etc/systemd/system/${unit}.service`);
  const launcher = host.read(/^ExecStart=\S*bash -e (\S+)/m.exec(service)?.[1]);
  if (!launcher) return host.read(programOf(service));
  const runtime = /^exec (podman|docker) run/m.exec(launcher)?.[1] ?? "containerd";
  const isThere = runtime === "containerd" ? host.isUp(runtime) : host.facts().commands.has(runtime);
  return isThere ? host.read(imagePath(runtime, / image='([^']+)'/.exec(launcher)[1])) : undefined;
}

/** Nothing, if it exits before it looks at its data. */
export function etcdProcess(host: Host, unit: string, since: number): EtcdProcess | undefined {
  const environment = etcdEnvironment(host, unit);
  const [version, minor] = /^3\.(\d+)\.\d+/.exec(etcdProgram(host, unit) ?? "") ?? [];
  const peerAddress = addressIn(environment.ETCD_LISTEN_PEER_URLS);
  const hasPair = host.read(environment.ETCD_CERT_FILE) && host.read(environment.ETCD_KEY_FILE);
  const isUnderstood = /^\d*$/.test(environment.ETCD_MAX_WALS ?? "");
  if (!version || !isUnderstood || !hasPair || !host.holds(peerAddress)) return undefined;
  return {
    environment,
    version,
    minor: Number(minor),
    logDir: `${environment.ETCD_DATA_DIR}/member/wal`,
    authority: host.read(environment.ETCD_TRUSTED_CA_FILE),
    clientListeners: environment.ETCD_LISTEN_CLIENT_URLS.split(","),
    peerListener: environment.ETCD_LISTEN_PEER_URLS,
    peerAddress,
    since,
  };
}

export const addressIn = (url: string) => url.slice("https://".length, url.lastIndexOf(":"));

const parseEnvironment = memo((text: string) =>
  Object.fromEntries([...text.matchAll(/^(\w+)="?(.*?)"?$/gm)].map(([, name, value]) => [name, value])),
);

/** Stands in for `kubeadm init phase control-plane`. */
export function renderManifest(host: Host, pod: string): string {
  const [, cluster] = documentsOf(host.read("/etc/kubernetes/kubeadm-config.yaml") ?? "");
  const { certificatesDir: pki, etcd, kubernetesVersion, imageRepository, networking } = cluster;
  const { extraArgs, extraVolumes } = {
    "kube-apiserver": cluster.apiServer,
    "kube-controller-manager": cluster.controllerManager,
    "kube-scheduler": cluster.scheduler,
  }[pod];
  const args = Array.isArray(extraArgs)
    ? Object.fromEntries(extraArgs.map(({ name, value }) => [name, value]))
    : extraArgs;
  const flags = ["token-auth-file", "encryption-provider-config", "audit-policy-file", "config"];
  const own = {
    "kube-apiserver": [`${pki}/sa.key`, `${pki}/sa.pub`, etcd.external.caFile],
    "kube-controller-manager": [`${pki}/sa.key`, `${pki}/ca.crt`, "/etc/kubernetes/controller-manager.conf"],
    "kube-scheduler": ["/etc/kubernetes/scheduler.conf"],
  }[pod];
  return JSON.stringify({
    image: `${imageRepository}/${pod}:${kubernetesVersion}`,
    args,
    extraVolumes,
    networking,
    pki,
    etcd: pod === "kube-apiserver" ? etcd : undefined,
    readsOnce: [...own, ...flags.flatMap((flag) => args[flag] ?? [])],
  });
}

/** Whether a client that trusts `authority` accepts the certificate, for `address` if it is a server's. */
export const isTrusted = memo((certificate?: string, authority?: string, address?: string): boolean => {
  try {
    const leaf = new X509Certificate(certificate ?? "");
    const isCurrent = Date.parse(leaf.validTo) > Date.now();
    const roots = authority.split(/(?=-----BEGIN)/).map((block) => new X509Certificate(block));
    const isSigned = roots.some((root) => Date.parse(root.validTo) > Date.now() && leaf.verify(root.publicKey));
    return isCurrent && isSigned && (!address || !!leaf.checkIP(address));
  } catch {
    return false;
  }
});
