import { isIP, isIPv6 } from "node:net";
import type { Value } from "../../inventory/types.ts";
import { certificateName, dnsName, hostAddress, port, portRange, subnet } from "../addresses.ts";
import { interfaceName, labels, ownDirectory, path, taint, url, word } from "../formats.ts";
import { boolean, isList, isMap, type Kind, kind, Mismatch, oneOf, text } from "../kinds.ts";
import { words } from "../unhonoured/usual.ts";

/** A flag of `k3s server` or `k3s agent`, which is also a key of `config.yaml`. */
export interface Option {
  readonly kind: Kind<Value>;
  readonly serverOnly: boolean;
}

/** The items of a flag that may be repeated. A map stands for its `key=value` pairs. */
function itemsOf(value: Value): string[] {
  if (isList(value)) return value.flatMap(itemsOf);
  if (!isMap(value)) return [text.parse(value)].filter(Boolean);
  return Object.entries(value).map(([key, inner]) => `${text.parse(key)}=${text.parse(inner)}`);
}

function partsOf(value: Value): string[] {
  return itemsOf(value).flatMap((item) => item.split(/\s*,\s*/).filter(Boolean));
}

/** Commas belong to the item, as in `feature-gates=A=true,B=true`. */
const repeated = kind<Value>("a list of flags", itemsOf);

function commaList(item: Kind<string>): Kind<Value> {
  return kind(`a list, each ${item.label}`, (value) => [...new Set(partsOf(value).map((part) => item.parse(part)))]);
}

/** k3s takes an IPv6 twin after the first item. kubekeel itself reaches and checks only IPv4. */
function dualStack(first: Kind<string>): Kind<Value> {
  return kind(`${first.label}, and perhaps its IPv6 twin`, (value) => {
    const [main = "", ...twins] = partsOf(value);
    const isTwin = (twin: string): boolean => isIPv6(twin.replace(/\/\d{1,3}$/, ""));
    return twins.length <= 1 && twins.every(isTwin) ? [first.parse(main), ...twins].join(",") : undefined;
  });
}

const anyAddress = kind("an IP address", (value) => (isIP(text.parse(value)) ? text.parse(value) : undefined));

const label = kind("a label such as key=value", (value) => {
  const [, key, given] = /^([^=]+)=(.*)$/.exec(text.parse(value)) ?? [];
  return key === undefined ? undefined : itemsOf(labels.parse({ [key]: given ?? "" }))[0];
});

const writtenTaint = kind(taint.label, (value) => taint.parse(value) && text.parse(value));

/** YAML reads an unquoted 0644 as 420, which k3s would take for 0420. */
const fileMode = kind('a file mode such as "0644"', (value) => {
  const wasOctal = typeof value === "number" && value >= 0o400 && value <= 0o666 && !(value & 0o111) && value !== 400;
  const digits = wasOctal ? value.toString(8) : text.parse(value);
  return /^0?[0-7]{3}$/.test(digits) ? digits.padStart(4, "0") : undefined;
});

const fullToken = /^K10[0-9a-f]{64}::(?:(?<user>server|node):(?<password>.+)|[a-z0-9]{6}\.[a-z0-9]{16})$/;

/** `user` is undefined for a bare password, and `password` for a bootstrap token. */
export function splitToken(token: string): { readonly user?: string; readonly password?: string } {
  if (token.startsWith("K10")) return fullToken.exec(token)?.groups ?? {};
  return /^[a-z0-9]{6}\.[a-z0-9]{16}$/.test(token) ? {} : { password: token };
}

export const token = kind("a password or a whole K10 token", (value) => {
  const written = text.parse(value);
  if (typeof value === "boolean" || (typeof value === "number" && !Number.isSafeInteger(value))) {
    throw new Mismatch(value, "text", { fix: "put it in quotes" });
  }
  if (written === "") return undefined;
  if (!written.startsWith("K10") || fullToken.test(written)) return written;
  throw new Mismatch(value, "a whole K10 token", { fix: "copy all of a server's /var/lib/rancher/k3s/server/token" });
});

const datastore = kind("the URL of an etcd, PostgreSQL, MySQL or NATS", (value) => {
  const written = text.parse(value);
  return /^(https?|postgres(ql)?|mysql|nats|jetstream):\/\//.test(written) ? written : undefined;
});

const all = (each: Kind<Value>, names: string): Record<string, Kind<Value>> =>
  Object.fromEntries(words(names).map((name) => [name, each]));

const onEveryNode: Readonly<Record<string, Kind<Value>>> = {
  ...all(
    boolean,
    `debug alsologtostderr with-node-id protect-kernel-defaults selinux docker rootless prefer-bundled-bin enable-pprof
    disable-default-registry-endpoint nonroot-devices disable-apiserver-lb`,
  ),
  ...all(
    text,
    `v vmodule log container-runtime-endpoint image-service-endpoint default-runtime pause-image snapshotter resolv-conf
    flannel-conf flannel-cni-conf vpn-auth vpn-auth-file image-credential-provider-bin-dir token-file
    image-credential-provider-config`,
  ),
  ...all(repeated, "kubelet-arg kube-proxy-arg airgap-extra-registry"),
  ...all(commaList(dnsName), "node-internal-dns node-external-dns"),
  ...all(path, "config private-registry"),
  token,
  server: url,
  "data-dir": ownDirectory,
  "bind-address": anyAddress,
  "lb-server-port": port,
  "node-name": dnsName,
  "node-ip": dualStack(hostAddress),
  "node-external-ip": commaList(anyAddress),
  "node-label": commaList(label),
  "node-taint": commaList(writtenTaint),
  "flannel-iface": interfaceName,
};

const onServers: Readonly<Record<string, Kind<Value>>> = {
  ...all(
    boolean,
    `cluster-init cluster-reset tls-san-security flannel-ipv6-masq flannel-external-ip secrets-encryption
    embedded-registry supervisor-metrics disable-scheduler disable-cloud-controller disable-kube-proxy
    disable-network-policy disable-helm-controller disable-apiserver disable-controller-manager disable-etcd disable-agent
    etcd-expose-metrics etcd-disable-snapshots etcd-snapshot-compress etcd-s3 etcd-s3-skip-ssl-verify etcd-s3-insecure
    kine-tls`,
  ),
  ...all(
    text,
    `agent-token-file cluster-reset-restore-path servicelb-namespace write-kubeconfig write-kubeconfig-group
    helm-job-image default-local-storage-path system-default-registry secrets-encryption-provider etcd-snapshot-name
    etcd-snapshot-schedule-cron etcd-snapshot-reconcile-interval etcd-snapshot-retention etcd-snapshot-dir
    etcd-s3-endpoint etcd-s3-endpoint-ca etcd-s3-access-key etcd-s3-secret-key etcd-s3-session-token etcd-s3-bucket
    etcd-s3-bucket-lookup-type etcd-s3-region etcd-s3-folder etcd-s3-retention etcd-s3-proxy etcd-s3-config-secret
    etcd-s3-timeout`,
  ),
  ...all(
    repeated,
    `kube-apiserver-arg etcd-arg kube-controller-manager-arg kube-scheduler-arg kube-cloud-controller-manager-arg
    helm-controller-arg`,
  ),
  ...all(path, "datastore-cafile datastore-certfile datastore-keyfile"),
  ...all(port, "https-listen-port advertise-port supervisor-port apiserver-port"),
  ...all(dualStack(subnet), "cluster-cidr service-cidr"),
  "agent-token": token,
  "datastore-endpoint": datastore,
  "advertise-address": anyAddress,
  "tls-san": commaList(certificateName),
  "cluster-dns": dualStack(hostAddress),
  "cluster-domain": dnsName,
  "service-node-port-range": portRange,
  "flannel-backend": oneOf(["vxlan", "host-gw", "wireguard-native", "none"]),
  "egress-selector-mode": oneOf(["agent", "cluster", "pod", "disabled"]),
  "write-kubeconfig-mode": fileMode,
  disable: commaList(word),
};

export const options: ReadonlyMap<string, Option> = new Map([
  ...Object.entries(onEveryNode).map(([key, each]) => [key, { kind: each, serverOnly: false }] as [string, Option]),
  ...Object.entries(onServers).map(([key, each]) => [key, { kind: each, serverOnly: true }] as [string, Option]),
]);

/** Short names, and those of older releases. */
export const otherNames: ReadonlyMap<string, string> = new Map(
  Object.entries({
    c: "config",
    d: "data-dir",
    i: "node-ip",
    l: "log",
    o: "write-kubeconfig",
    s: "server",
    t: "token",
    "cluster-secret": "token",
    "no-deploy": "disable",
    "kube-controller-arg": "kube-controller-manager-arg",
    "kube-cloud-controller-arg": "kube-cloud-controller-manager-arg",
  }),
);

/** The environment variables that stand for an option which kubekeel must know the value of. */
export const optionOfVariable: ReadonlyMap<string, string> = new Map(
  Object.entries({
    K3S_CONFIG_FILE: "config",
    K3S_DATA_DIR: "data-dir",
    K3S_NODE_NAME: "node-name",
    K3S_URL: "server",
    K3S_TOKEN: "token",
    K3S_TOKEN_FILE: "token-file",
    K3S_AGENT_TOKEN: "agent-token",
    K3S_AGENT_TOKEN_FILE: "agent-token-file",
    K3S_CLUSTER_INIT: "cluster-init",
    K3S_CLUSTER_RESET: "cluster-reset",
    K3S_DATASTORE_ENDPOINT: "datastore-endpoint",
    K3S_DATASTORE_CAFILE: "datastore-cafile",
    K3S_DATASTORE_CERTFILE: "datastore-certfile",
    K3S_DATASTORE_KEYFILE: "datastore-keyfile",
  }),
);

/** What all servers must agree on, each with k3s's default. k3s compares most of them, but only when a server joins. */
export const sharedByServers = {
  "https-listen-port": 6443,
  "cluster-cidr": "10.42.0.0/16",
  "service-cidr": "10.43.0.0/16",
  "cluster-dns": null,
  "cluster-domain": "cluster.local",
  "flannel-backend": "vxlan",
  "flannel-ipv6-masq": false,
  "flannel-external-ip": false,
  "egress-selector-mode": "agent",
  "disable-cloud-controller": false,
  "disable-helm-controller": false,
  "disable-network-policy": false,
  "disable-kube-proxy": false,
  "secrets-encryption": false,
  "secrets-encryption-provider": "aescbc",
  "embedded-registry": false,
  "supervisor-metrics": false,
  "datastore-endpoint": null,
  "datastore-cafile": null,
  "datastore-certfile": null,
  "datastore-keyfile": null,
} as const;

/** Options that kubekeel cannot run k3s with. Each reason completes "kubekeel ...". */
export const refusedOptions: Readonly<Record<string, string>> = {
  ...because(
    "would pass it at every start, and each would drop the other servers",
    "cluster-reset cluster-reset-restore-path",
  ),
  ...because("writes the token files itself, from `token` and `agent-token`", "token-file agent-token-file"),
  ...because("reaches all of a server on https-listen-port", "supervisor-port apiserver-port"),
  ...because("runs k3s as root", "rootless"),
  ...because("must know each node's name beforehand", "with-node-id"),
  ...because("builds only servers that run every part", "disable-apiserver disable-etcd disable-agent"),
};

function because(why: string, names: string): Record<string, string> {
  return Object.fromEntries(words(names).map((name) => [name, why]));
}
