import { isAtLeast } from "../../artifacts/versions.ts";
import type { EtcdClusterSpec, EtcdMemberSpec, EtcdSpec, KubernetesSpec, Strings } from "../cluster.ts";
import { union } from "../dialects/layout.ts";
import { etcdTuning } from "../settings/etcd.ts";
import { refuseDuplicates } from "./checks.ts";
import type { Context } from "./context.ts";
import { refuseUnstacked, withInheritance } from "./etcd-inherited.ts";
import { retiredIn } from "./etcd-retired.ts";
import { foldStrings, toStrings } from "./fold.ts";

/** What makes a member who it is. `ETCD_CONFIG_FILE` would make etcd ignore its whole environment. */
const reservedVariables = new RegExp(
  `^ETCD_(${[
    "NAME|DATA_DIR|WAL_DIR|CONFIG_FILE|FORCE_NEW_CLUSTER|DISCOVERY.*|PROXY.*",
    "INITIAL_(CLUSTER.*|ADVERTISE_PEER_URLS)|ADVERTISE_CLIENT_URLS|LISTEN_(CLIENT|CLIENT_HTTP|PEER)_URLS",
    "(PEER_)?((CLIENT_)?(CERT|KEY)_FILE|TRUSTED_CA_FILE|CLIENT_CERT_AUTH|AUTO_TLS)",
  ].join("|")})$`,
);

export function buildEtcd(context: Context, kubernetes: KubernetesSpec | undefined): EtcdSpec {
  const { read, layout } = context;
  const members = layout.members.map((host) => buildMember(context, host));
  const claims = (field: "name" | "accessAddress", from: "etcd_member_name" | "etcd_access_address") =>
    members.map((member) => ({ host: member.host, value: member[field], from: [from] }));
  refuseDuplicates(read, "member name", claims("name", "etcd_member_name"));
  // Where a member has no address of its own, the host's was checked already.
  if (members.some(({ host }) => read.reading("etcd_address", host) ?? read.reading("etcd_access_address", host))) {
    refuseDuplicates(read, "member address", claims("accessAddress", "etcd_access_address"));
  }

  const ports = { clientPort: read.get("etcd_client_port"), peerPort: read.get("etcd_peer_port") };
  const clusters: EtcdClusterSpec[] = [{ name: "main", ...ports, members }];
  const switches = [read.get("etcd_events_cluster_enabled"), read.get("etcd_events_cluster_setup")];
  if (switches.includes(true)) {
    const eventsPorts = {
      clientPort: read.get("etcd_events_client_port"),
      peerPort: read.get("etcd_events_peer_port"),
    };
    clusters.push({ name: "events", ...eventsPorts, members: members.map((member) => forEvents(context, member)) });
  }
  refuseSharedPorts(context, clusters, kubernetes);
  refuseUnstacked(context);

  const storesInEtcd = kubernetes?.network.plugin === "calico" && kubernetes.network.datastore === "etcd";
  const domain = kubernetes?.dnsDomain ?? "cluster.local";
  const serviceNames = ["etcd", "etcd.kube-system", "etcd.kube-system.svc", `etcd.kube-system.svc.${domain}`];
  return {
    clusters: clusters.map((cluster) => withInheritance(context, cluster)),
    clients: union(layout.controlPlane, layout.etcdClients, storesInEtcd ? layout.workers : []),
    extraNames: union(read.get("etcd_cert_alt_names") ?? serviceNames, read.get("etcd_cert_alt_ips") ?? []),
    certificateDays: read.get("certificates_duration"),
  };
}

function buildMember(context: Context, host: string): EtcdMemberSpec {
  const { read, addresses } = context;
  // Each has one valid value, so reading them is their check.
  for (const name of ["etcd_url_scheme", "etcd_peer_url_scheme"] as const) read.get(name, host);

  const address = read.get("etcd_address", host) ?? addresses.get(host)?.address ?? "";
  return {
    host,
    name: read.get("etcd_member_name", host) ?? host,
    address,
    accessAddress: read.get("etcd_access_address", host) ?? read.get("access_ip", host) ?? address,
    dataDir: read.get("etcd_data_dir", host),
    environment: buildEnvironment(context, host, address),
  };
}

function forEvents({ read }: Context, member: EtcdMemberSpec): EtcdMemberSpec {
  // The main member listens there already.
  const { ETCD_LISTEN_METRICS_URLS: _, ...environment } = member.environment;
  const dataDir = read.get("etcd_events_data_dir", member.host);
  return { ...member, name: `${member.name}-events`, dataDir, environment };
}

function buildEnvironment({ read, versions }: Context, host: string, address: string): Strings {
  const extra = read.get("etcd_extra_vars", host) ?? {};
  for (const variable of Object.keys(extra).filter((each) => reservedVariables.test(each))) {
    read.refuse(["etcd_extra_vars"], {
      code: "setting-unsupported",
      host,
      cause: `etcd_extra_vars sets ${variable}, which kubekeel must own to keep the member safe`,
      fix: "remove it",
    });
  }
  for (const variable of Object.keys(extra)) {
    const since = retiredIn(variable, versions.etcd);
    if (!since || (!read.reading("etcd_version") && read.source.awaitsFacts)) continue;
    read.warn(["etcd_extra_vars"], {
      host,
      cause: `etcd_extra_vars sets ${variable}, which etcd no longer reads from ${since} on`,
      fix: "remove it, or use the variable or feature gate that took its place",
    });
  }

  const checksAtStart = read.get("etcd_experimental_initial_corrupt_check", host);
  const notifyInterval = read.get("etcd_experimental_watch_progress_notify_interval", host);
  const gates = [`InitialCorruptCheck=${checksAtStart}`];
  const graduated = isAtLeast(versions.etcd, "3.6")
    ? { ETCD_FEATURE_GATES: gates, ETCD_WATCH_PROGRESS_NOTIFY_INTERVAL: notifyInterval }
    : {
        ETCD_EXPERIMENTAL_INITIAL_CORRUPT_CHECK: checksAtStart,
        ETCD_EXPERIMENTAL_WATCH_PROGRESS_NOTIFY_INTERVAL: notifyInterval,
      };

  const environment = toStrings({
    ...foldStrings(read, etcdTuning, host),
    ...graduated,
    ETCD_LISTEN_METRICS_URLS: metricsUrlsOf(read, host, address),
    ...extra,
  });

  const { ETCD_HEARTBEAT_INTERVAL: heartbeat, ETCD_ELECTION_TIMEOUT: election } = environment;
  if (Number(election) < 5 * Number(heartbeat)) {
    read.refuse(["etcd_election_timeout", "etcd_heartbeat_interval", "etcd_extra_vars"], {
      host,
      cause: `etcd does not start with an election timeout (${election}) under five heartbeats (${heartbeat} each)`,
      fix: "raise etcd_election_timeout, or lower etcd_heartbeat_interval",
    });
  }
  return environment;
}

/** URLs that an adopted member only remembers yield to another port in the inventory. */
function metricsUrlsOf(read: Context["read"], host: string, address: string): readonly string[] | undefined {
  const [port, urls] = [read.get("etcd_metrics_port", host), read.get("etcd_listen_metrics_urls", host)];
  const isAsked = read.reading("etcd_listen_metrics_urls", host) !== undefined;
  if (!port || (urls && (isAsked || urls.some((one) => one.endsWith(`:${port}`))))) return urls;
  return union([address, "127.0.0.1"]).map((each) => `http://${each}:${port}`);
}

function refuseSharedPorts(context: Context, clusters: readonly EtcdClusterSpec[], kubernetes?: KubernetesSpec): void {
  const { read, layout } = context;
  for (const host of layout.members) {
    const ports = clusters.flatMap(({ clientPort, peerPort }) => [clientPort, peerPort]);
    const apiPort = layout.controlPlane.includes(host) ? kubernetes?.apiPort : undefined;
    const all = [...ports, read.get("etcd_metrics_port", host), apiPort].filter((port) => port !== undefined);
    const taken = all.find((port, index) => all.indexOf(port) !== index);
    if (taken === undefined) continue;
    read.refuse(["etcd_metrics_port", "etcd_client_port", "etcd_peer_port", "kube_apiserver_port"], {
      host,
      cause: `two listeners would share port ${taken}`,
      fix: "give each its own port",
    });
  }
}
