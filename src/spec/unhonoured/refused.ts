import { isMap, toBoolean } from "../kinds.ts";
import type { SettingName } from "../settings/index.ts";
import { alike, type Usual } from "./usual.ts";

export interface Limit {
  /** Completes "kubekeel ...". */
  readonly why: string;
  readonly harmless: Readonly<Record<string, Usual>>;
  /** A variable that only repeats this setting's value is harmless too. */
  readonly mayRepeat?: SettingName;
  /** It bears on a cluster of etcd alone, too. */
  readonly forEtcd?: true;
}

const off = (names: string): Record<string, Usual> => alike([], names);

/** Settings that kubekeel cannot honour, and that would give another cluster, or a weaker one, if ignored. */
export const limits: readonly Limit[] = [
  {
    why: "builds only IPv4 clusters",
    harmless: { ...off("ipv6_stack enable_dual_stack_networks cilium_enable_ipv6"), ipv4_stack: [true] },
    forEtcd: true,
  },
  {
    why: "runs etcd itself, as systemd units with mutual TLS",
    harmless: {
      ...off("etcd_kubeadm_enabled"),
      ...alike([true], "etcd_cluster_setup etcd_secure_client etcd_peer_client_auth"),
    },
    forEtcd: true,
  },
  {
    why: "derives etcd's URLs from the group `etcd` and its hosts' addresses",
    harmless: off(`etcd_hosts etcd_access_addresses etcd_client_url etcd_peer_url etcd_events_access_address
      etcd_events_access_addresses etcd_events_client_url etcd_events_peer_url`),
    forEtcd: true,
  },
  {
    why: "issues the certificates itself",
    harmless: { ...off("kube_external_ca_mode"), cert_management: ["script"] },
    forEtcd: true,
  },
  {
    why: "makes ECDSA P-256 keys, which are about as strong as RSA keys of 3072 bits",
    harmless: {
      certificates_key_size: [2048, 3072],
      kube_asymmetric_encryption_algorithm: ["RSA-2048", "RSA-3072", "ECDSA-P256"],
    },
    forEtcd: true,
  },
  {
    why: "would build Kubernetes with kubeadm on these hosts, not k3s or RKE2",
    harmless: off("k3s_version k3s_release_version rke2_version"),
  },
  { why: "leaves SELinux's mode as it is", harmless: { preinstall_selinux_state: ["permissive", "disabled"] } },
  {
    why: "does not run kube-vip; `kubekeel_vip` holds an address for the API with keepalived",
    harmless: off("kube_vip_enabled"),
  },
  { why: "sets up no cloud provider", harmless: off("cloud_provider external_cloud_provider") },
  {
    why: "installs containerd with runc, and no other runtime",
    harmless: {
      ...off("kata_containers_enabled gvisor_enabled crun_enabled youki_enabled containerd_additional_runtimes"),
      ...off("containerd_untrusted_runtime_type"),
      containerd_default_runtime: ["runc"],
      deploy_container_engine: [true],
    },
  },
  { why: "gives containerd no registry credentials", harmless: off("containerd_registry_auth") },
  { why: "installs one network plugin", harmless: off("kube_network_plugin_multus cilium_deploy_additionally") },
  {
    why: "takes the pods' addresses from kube_pods_subnet",
    harmless: off("calico_pool_cidr cilium_pool_cidr"),
    mayRepeat: "kube_pods_subnet",
  },
  {
    why: "gives each node a share of kube_pods_subnet",
    harmless: { kube_controller_manager_allocate_node_cidrs: [true] },
  },
  { why: "sets up no BGP peering or eBPF for Calico", harmless: off("peer_with_router calico_bpf_enabled") },
  {
    why: "has no such protection for pods' traffic, except through cilium_extra_values",
    harmless: off(`calico_wireguard_enabled cilium_encryption_enabled cilium_ipsec_enabled
      cilium_enable_host_firewall`),
  },
  {
    why: "always installs CoreDNS",
    harmless: { dns_mode: ["coredns", "coredns_dual", "kubedns", "dnsmasq_kubedns"], deploy_coredns: [true] },
  },
  {
    why: "has the API servers listen on all addresses, and advertise the host's own",
    harmless: { ...off("kube_apiserver_address"), kube_apiserver_bind_address: ["0.0.0.0", "::"] },
    mayRepeat: "ip",
  },
  {
    why: "builds only releases of Kubernetes that no longer have this",
    harmless: off("kube_basic_auth podsecuritypolicy_enabled kube_apiserver_admission_control"),
  },
  { why: "keeps cluster-info public, as `kubeadm join` expects", harmless: off("remove_anonymous_access") },
  { why: "does not restrict the addresses that reach the kubelet", harmless: off("kubelet_systemd_hardening") },
  {
    why: "passes no patches, feature gates or skipped phases to kubeadm",
    harmless: {
      ...off("kubeadm_feature_gates kubeadm_join_phases_skip"),
      kubeadm_init_phases_skip: ["addon/coredns"],
      kubeadm_patches: (value) => isMap(value) && toBoolean(value.enabled) === false,
    },
  },
];
