import { dnsName, ipv4, port } from "../addresses.ts";
import {
  commandLine,
  duration,
  featureGates,
  labels,
  ownDirectory,
  path,
  quantity,
  taint,
  url,
  word,
} from "../formats.ts";
import { boolean, freeMap, integer, kind, listOf, mapOf, matching, oneOf, record, text } from "../kinds.ts";
import { collector } from "./control-plane.ts";
import { rows } from "./setting.ts";

const placement = { scope: "host", usedBy: "nodes" } as const;
const percent = integer(0, 100);

export const node = rows(placement, {
  kube_override_hostname: {
    kind: kind(dnsName.label, (value) => (value === "" ? value : dnsName.parse(value))),
    unset: "the host's name in lower case",
    doc: "The Node's name. Empty means the name that the machine gives itself.",
  },
  node_labels: { kind: labels, doc: "The Node's labels." },
  node_taints: { kind: listOf(taint), doc: "Its taints." },
  additional_sysctl: {
    kind: listOf(record({ name: matching("a sysctl's name", /^\w[\w-]*([./][\w*-]+)+$/), value: text }, {})),
    doc: "More kernel settings.",
  },
});

const registryName = matching("a registry's name", /^\w[\w.-]*(:\d+)?$/);
const registry = record(
  { prefix: registryName },
  {
    server: url,
    mirrors: listOf(
      record(
        { host: url },
        { capabilities: listOf(oneOf(["pull", "resolve", "push"])), skip_verify: boolean, override_path: boolean },
      ),
    ),
  },
);

/** A host of etcd alone may run containerd too. */
const onAnyHost = { scope: "host", usedBy: "all" } as const;

export const runtime = rows(onAnyHost, {
  container_manager: { kind: oneOf(["containerd"], "any other"), usedBy: "nodes", doc: "The container runtime." },
  containerd_storage_dir: { kind: ownDirectory, default: "/var/lib/containerd", doc: "Images and containers." },
  containerd_state_dir: { kind: ownDirectory, default: "/run/containerd", doc: "What lasts until a reboot." },
  containerd_registries_mirrors: {
    kind: listOf(registry),
    doc: "Each of `mirrors` has `host`, and may have `capabilities`, `skip_verify` and `override_path`.",
  },
  containerd_registries: {
    kind: mapOf(registryName, listOf(url)),
    doc: "The older form of the same.",
  },
  containerd_insecure_registries: {
    kind: mapOf(registryName, listOf(url)),
    doc: "That form, for mirrors whose certificates are not verified.",
  },
  containerd_enable_selinux: { kind: boolean, sets: "enable_selinux", doc: "Labels containers for SELinux." },
  containerd_disable_apparmor: { kind: boolean, sets: "disable_apparmor", doc: "Runs them with no AppArmor profile." },
  containerd_enable_unprivileged_ports: {
    kind: boolean,
    sets: "enable_unprivileged_ports",
    doc: "Lets any user in a pod listen below port 1024.",
  },
  containerd_enable_unprivileged_icmp: { kind: boolean, sets: "enable_unprivileged_icmp", doc: "Lets any user ping." },
  containerd_max_container_log_line_size: {
    kind: integer(-1),
    sets: "max_container_log_line_size",
    doc: "Longer lines are split.",
  },
  containerd_extra_runtime_args: {
    kind: mapOf(
      matching("a key", /^\w+$/),
      kind("its value", (value) => value ?? undefined),
    ),
    doc: "More keys of the CRI runtime's section.",
  },
});

// Kubespray's default is a pair of quotes, meaning "say nothing".
const enforced = listOf(oneOf(["none", "pods", "system-reserved"], ["kube-reserved"]));
const enforcement = kind(enforced.label, (value) => enforced.parse(value === '""' ? [] : value));

export const kubelet = rows(placement, {
  kubelet_max_pods: { kind: integer(1), sets: "maxPods", doc: "Pods on the node." },
  kubelet_pod_pids_limit: { kind: integer(-1), sets: "podPidsLimit", doc: "Processes in a pod." },
  kubelet_status_update_frequency: { kind: duration, sets: "nodeStatusUpdateFrequency", doc: "How often it reports." },
  kubelet_event_record_qps: { kind: integer(0), sets: "eventRecordQPS", doc: "Events a second." },
  kubelet_bind_address: { kind: ipv4, sets: "address", doc: "What it listens on." },
  kube_read_only_port: { kind: integer(0, 65_535), sets: "readOnlyPort", doc: "Its port with no authentication." },
  kubelet_healthz_port: { kind: port, sets: "healthzPort", doc: "Its health port." },
  kubelet_healthz_bind_address: { kind: ipv4, sets: "healthzBindAddress", doc: "That port's address." },
  kube_resolv_conf: { kind: path, sets: "resolvConf", unset: "detected", doc: "The resolvers that pods inherit." },
  kubelet_fail_swap_on: { kind: boolean, sets: "failSwapOn", doc: "`false` allows swap." },
  kubelet_swap_behavior: { kind: oneOf(["LimitedSwap", "NoSwap"]), default: "LimitedSwap", doc: "Pods' use of it." },
  kubelet_fail_cgroup_v1: { kind: boolean, doc: "`false` allows cgroup v1 from Kubernetes 1.35 on." },
  kubelet_protect_kernel_defaults: {
    kind: boolean,
    sets: "protectKernelDefaults",
    doc: "With `true` kubekeel sets the six sysctls that the kubelet would otherwise set itself.",
  },
  kubelet_seccomp_default: { kind: boolean, sets: "seccompDefault", doc: "Gives all pods the runtime's profile." },
  kubelet_authentication_token_webhook: {
    kind: boolean,
    sets: "authentication.webhook.enabled",
    doc: "Accepts the API's tokens.",
  },
  kubelet_rotate_server_certificates: {
    kind: boolean,
    scope: "cluster",
    sets: "serverTLSBootstrap",
    doc: "Asks the cluster for its serving certificate, which you must approve; the API servers then verify it.",
  },
  kubelet_csr_approver_enabled: {
    kind: boolean,
    scope: "cluster",
    doc: "kubekeel installs no approver. `false` says that you know, and ends the warning.",
  },
  kubelet_streaming_connection_idle_timeout: {
    kind: duration,
    sets: "streamingConnectionIdleTimeout",
    doc: "Ends an idle `exec`.",
  },
  kubelet_make_iptables_util_chains: { kind: boolean, sets: "makeIPTablesUtilChains", doc: "Makes its own chains." },
  kubelet_logfiles_max_nr: { kind: integer(2), sets: "containerLogMaxFiles", doc: "Log files of a container." },
  kubelet_logfiles_max_size: { kind: quantity, sets: "containerLogMaxSize", doc: "The size of each." },
  kubelet_image_gc_high_threshold: {
    kind: percent,
    sets: "imageGCHighThresholdPercent",
    doc: "Disk use at which images are removed.",
  },
  kubelet_image_gc_low_threshold: { kind: percent, sets: "imageGCLowThresholdPercent", doc: "Where that stops." },
  kubelet_max_parallel_image_pulls: { kind: integer(1), doc: "Images pulled at once." },
  kubelet_shutdown_grace_period: {
    kind: duration,
    default: "60s",
    sets: "shutdownGracePeriod",
    doc: "How long a shutdown waits for pods.",
  },
  kubelet_shutdown_grace_period_critical_pods: {
    kind: duration,
    default: "20s",
    sets: "shutdownGracePeriodCriticalPods",
    doc: "The part of it for critical pods.",
  },
  kubelet_cpu_manager_policy: { kind: oneOf(["none", "static"]), sets: "cpuManagerPolicy", doc: "Pins pods to cores." },
  kubelet_cpu_manager_policy_options: { kind: mapOf(word, text), sets: "cpuManagerPolicyOptions", doc: "Its options." },
  kubelet_topology_manager_policy: {
    kind: oneOf(["none", "best-effort", "restricted", "single-numa-node"]),
    sets: "topologyManagerPolicy",
    doc: "Aligns pods with NUMA nodes.",
  },
  kubelet_topology_manager_scope: {
    kind: oneOf(["container", "pod"]),
    sets: "topologyManagerScope",
    doc: "What is aligned.",
  },
  kubelet_flexvolumes_plugins_dir: { kind: path, sets: "volumePluginDir", doc: "FlexVolume drivers." },
  eviction_hard: { kind: mapOf(word, text), sets: "evictionHard", doc: "When pods are evicted." },
  kubelet_enforce_node_allocatable: {
    kind: enforcement,
    sets: "enforceNodeAllocatable",
    doc: "The limits to enforce.",
  },
  kubelet_tracing: { kind: boolean, doc: "Sends traces." },
  kubelet_tracing_endpoint: { kind: collector, default: "localhost:4317", doc: "Their collector." },
  kubelet_tracing_sampling_rate_per_million: { kind: integer(0, 1e6), default: 100, doc: "Their share." },
  kube_log_level: { kind: integer(0, 10), default: 2, doc: "The detail of its log." },
  kubelet_feature_gates: { kind: featureGates, unset: "`kube_feature_gates`", doc: "Its feature gates." },
  kubelet_config_extra_args: { kind: freeMap, doc: "More fields of its configuration. They beat those above." },
  kubelet_node_config_extra_args: { kind: freeMap, doc: "The same, on workers only." },
  kubelet_custom_flags: { kind: commandLine, doc: "More flags." },
  kubelet_node_custom_flags: { kind: commandLine, doc: "The same, on workers only." },
});

export const reserved = rows(placement, {
  kube_cpu_reserved: { kind: quantity, default: "100m", sets: "kubeReserved.cpu", doc: "For kubelet and runtime." },
  kube_memory_reserved: { kind: quantity, default: "256Mi", sets: "kubeReserved.memory", doc: "For the same." },
  kube_ephemeral_storage_reserved: {
    kind: quantity,
    default: "500Mi",
    sets: "kubeReserved.ephemeral-storage",
    doc: "For the same.",
  },
  kube_pid_reserved: { kind: quantity, default: "1000", sets: "kubeReserved.pid", doc: "For the same." },
  system_cpu_reserved: { kind: quantity, default: "500m", sets: "systemReserved.cpu", doc: "For the system." },
  system_memory_reserved: { kind: quantity, default: "512Mi", sets: "systemReserved.memory", doc: "For the same." },
  system_ephemeral_storage_reserved: {
    kind: quantity,
    default: "500Mi",
    sets: "systemReserved.ephemeral-storage",
    doc: "For the same.",
  },
  system_pid_reserved: { kind: quantity, default: "1000", sets: "systemReserved.pid", doc: "For the same." },
  system_reserved: { kind: boolean, doc: "Names the system's cgroup to the kubelet, so that it can be enforced." },
  system_reserved_cgroups: { kind: path, default: "/system.slice", doc: "That cgroup." },
});
