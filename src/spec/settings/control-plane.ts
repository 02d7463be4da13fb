import { certificateName, port, portRange } from "../addresses.ts";
import { duration, featureGates, fixedPath, flags, ownDirectory, path, word } from "../formats.ts";
import { boolean, freeMap, integer, listOf, matching, oneOf, orEmpty, record } from "../kinds.ts";
import { rows } from "./setting.ts";

const placement = { scope: "cluster", usedBy: "control-plane" } as const;
const bindAddress = oneOf(["127.0.0.1", "0.0.0.0", "::"], "any other");
export const collector = matching("a host and a port", /^[\w.:[\]-]+:\d+$/);

const volumes = listOf(
  record(
    { name: matching("a volume's name", /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/), hostPath: path, mountPath: path },
    {
      readOnly: boolean,
      writable: boolean,
      pathType: oneOf(["Directory", "DirectoryOrCreate", "File", "FileOrCreate", "Socket"]),
    },
  ),
);

export const kubernetes = rows(
  { scope: "cluster", usedBy: "nodes" },
  {
    kube_config_dir: { kind: fixedPath("/etc/kubernetes"), doc: "Where kubeadm keeps its files." },
    kube_manifest_dir: { kind: fixedPath("/etc/kubernetes/manifests"), doc: "Where it keeps static pods." },
    kube_cert_dir: {
      kind: ownDirectory,
      default: "/etc/kubernetes/pki",
      doc: "Kubernetes's certificates and keys. With another value, `/etc/kubernetes/pki` links to it.",
    },
    kube_cert_validity_period: {
      kind: matching("hours, such as 8760h", /^[1-9]\d{0,5}h(0m0s)?$/),
      usedBy: "control-plane",
      default: "8760h",
      doc: "How long those certificates last.",
    },
    kube_apiserver_port: { kind: port, default: 6443, doc: "The API servers' port." },
    supplementary_addresses_in_ssl_keys: {
      kind: listOf(certificateName),
      usedBy: "control-plane",
      doc: "More names and addresses for the API servers' certificates.",
    },
    kube_feature_gates: { kind: featureGates, doc: "For each component that has no gates of its own." },
    kube_profiling: {
      kind: boolean,
      usedBy: "control-plane",
      default: false,
      doc: "Whether the control plane serves profiles.",
    },
    tls_min_version: {
      kind: orEmpty(oneOf(["VersionTLS10", "VersionTLS11", "VersionTLS12", "VersionTLS13"])),
      doc: "The oldest TLS that the control plane and kubelets accept.",
    },
    tls_cipher_suites: { kind: listOf(word), doc: "The cipher suites that they accept." },
    kubekeel_forget: {
      kind: listOf(
        matching(
          "a program and a name, such as kube-apiserver.cloud-provider",
          /^(kube-apiserver|kube-controller-manager|kube-scheduler|kubelet)\.[\w-]+$/,
        ),
      ),
      doc: "Flags, and fields of the kubelet's configuration, that an adopted cluster is no longer to keep.",
    },
  },
);

export const apiServer = rows(placement, {
  kube_apiserver_node_port_range: {
    kind: portRange,
    sets: "--service-node-port-range",
    doc: "The ports of NodePort Services.",
  },
  kube_apiserver_request_timeout: { kind: duration, sets: "--request-timeout", doc: "The longest request." },
  kube_apiserver_etcd_compaction_interval: {
    kind: duration,
    sets: "--etcd-compaction-interval",
    doc: "How often etcd's history is compacted.",
  },
  kube_apiserver_pod_eviction_not_ready_timeout_seconds: {
    kind: integer(0),
    sets: "--default-not-ready-toleration-seconds",
    doc: "How long pods stay on a node that is not Ready.",
  },
  kube_apiserver_pod_eviction_unreachable_timeout_seconds: {
    kind: integer(0),
    sets: "--default-unreachable-toleration-seconds",
    doc: "How long on one that is unreachable.",
  },
  kube_apiserver_service_account_lookup: {
    kind: boolean,
    sets: "--service-account-lookup",
    doc: "Whether a deleted token stops working.",
  },
  kube_api_runtime_config: {
    kind: listOf(matching("an API and its state", /^[\w./=-]+$/)),
    sets: "--runtime-config",
    doc: "APIs to turn on or off.",
  },
  kube_api_aggregator_routing: {
    kind: boolean,
    sets: "--enable-aggregator-routing",
    doc: "Dials an extension's pods, not its Service.",
  },
  kubelet_preferred_address_types: {
    kind: listOf(oneOf(["InternalIP", "InternalDNS", "Hostname", "ExternalIP", "ExternalDNS"])),
    sets: "--kubelet-preferred-address-types",
    doc: "How kubelets are dialled.",
  },
  event_ttl_duration: { kind: duration, sets: "--event-ttl", doc: "How long Events are kept." },
  kube_apiserver_enable_admission_plugins: {
    kind: listOf(word),
    doc: "Admission plugins to turn on, beside `NodeRestriction`.",
  },
  kube_apiserver_disable_admission_plugins: {
    kind: listOf(word),
    sets: "--disable-admission-plugins",
    doc: "Those to turn off.",
  },
  kube_apiserver_tracing: { kind: boolean, doc: "Sends traces." },
  kube_apiserver_tracing_endpoint: { kind: collector, default: "localhost:4317", doc: "Their collector." },
  kube_apiserver_tracing_sampling_rate_per_million: { kind: integer(0, 1e6), default: 100, doc: "Their share." },
  kube_apiserver_feature_gates: { kind: featureGates, unset: "`kube_feature_gates`", doc: "Its feature gates." },
  kube_kubeadm_apiserver_extra_args: { kind: flags, doc: "More flags. They beat those above." },
  apiserver_extra_volumes: { kind: volumes, doc: "Host paths for its pod, read-only by default." },
});

export const controllerManager = rows(placement, {
  kube_controller_manager_bind_address: { kind: bindAddress, sets: "--bind-address", doc: "Serves its metrics." },
  kube_controller_node_monitor_grace_period: {
    kind: duration,
    default: "40s",
    sets: "--node-monitor-grace-period",
    doc: "How long a node may be silent.",
  },
  kube_controller_node_monitor_period: { kind: duration, sets: "--node-monitor-period", doc: "How often it looks." },
  kube_controller_terminated_pod_gc_threshold: {
    kind: integer(0),
    sets: "--terminated-pod-gc-threshold",
    doc: "Ended pods to keep.",
  },
  kube_controller_manager_leader_elect_lease_duration: {
    kind: duration,
    sets: "--leader-elect-lease-duration",
    doc: "How long the others wait for a silent leader.",
  },
  kube_controller_manager_leader_elect_renew_deadline: {
    kind: duration,
    sets: "--leader-elect-renew-deadline",
    doc: "How long the leader tries to stay.",
  },
  kube_controller_feature_gates: { kind: featureGates, unset: "`kube_feature_gates`", doc: "Its feature gates." },
  kube_kubeadm_controller_extra_args: { kind: flags, doc: "More flags. They beat those above." },
  controller_manager_extra_volumes: { kind: volumes, doc: "Host paths for its pod, read-only by default." },
});

export const scheduler = rows(placement, {
  kube_scheduler_bind_address: { kind: bindAddress, sets: "--bind-address", doc: "Serves its metrics." },
  kube_scheduler_leader_elect_lease_duration: {
    kind: duration,
    sets: "--leader-elect-lease-duration",
    doc: "How long the others wait for a silent leader.",
  },
  kube_scheduler_leader_elect_renew_deadline: {
    kind: duration,
    sets: "--leader-elect-renew-deadline",
    doc: "How long the leader tries to stay.",
  },
  kube_scheduler_profiles: { kind: listOf(freeMap), doc: "`profiles` of a `KubeSchedulerConfiguration`." },
  kube_scheduler_extenders: { kind: listOf(freeMap), doc: "Its `extenders`." },
  kube_scheduler_client_conn_extra_opts: { kind: freeMap, doc: "Fields of its `clientConnection`." },
  kube_scheduler_leader_elect_extra_opts: { kind: freeMap, doc: "Fields of its `leaderElection`." },
  kube_scheduler_config_extra_opts: { kind: freeMap, doc: "Its other fields." },
  kube_scheduler_feature_gates: { kind: featureGates, unset: "`kube_feature_gates`", doc: "Its feature gates." },
  kube_kubeadm_scheduler_extra_args: { kind: flags, doc: "More flags. They beat those above." },
  scheduler_extra_volumes: { kind: volumes, doc: "Host paths for its pod, read-only by default." },
});
