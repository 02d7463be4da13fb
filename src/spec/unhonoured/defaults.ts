import { isList } from "../kinds.ts";
import { alike, type Usual, words } from "./usual.ts";

/** Any value will do, so none is even rendered. */
export const inert: Usual = () => true;

/** The tool derives these, or its sample does. As a template they are taken to be unchanged. */
export const derived: ReadonlySet<string> = new Set(
  words(`kube_apiserver_ip skydns_server skydns_server_secondary dns_server dnsmasq_dns_server kube_script_dir
    kube_users_dir default_kubelet_config_dir dynamic_kubelet_configuration_dir kubeadm_patches_dir kube_api_pwd
    kubeadm_certificate_key containerd_bin_dir kubelet_runtime_cgroups kubelet_kubelet_cgroups kube_reserved_cgroups
    kubelet_runtime_cgroups_cgroupfs kubeadm_version dns_min_replicas`),
);

/** Variables that kubekeel does not honour, with what Kubespray's samples and roles have given them over the years. */
export const usualValues: Readonly<Record<string, Usual>> = {
  // Read only by templates, or with no effect unless another setting, which is judged itself, turns them on.
  ...alike(
    inert,
    `credentials_dir ip6 access_ip6 kube_service_addresses_ipv6 kube_pods_subnet_ipv6 kube_network_node_prefix_ipv6
    kube_users kube_api_pwd kubeadm_patches coredns_k8s_external_zone
    kube_reserved_cgroups kube_reserved_cgroups_for_service_slice crio_download_url crun_download_url rkt_version`,
  ),
  ...alike(
    [true, false],
    `enable_nodelocaldns enable_dns_autoscaler enable_network_policy dashboard_enabled kubeadm_enabled
    kubeadm_control_plane kubelet_authorization_mode_webhook runc_enabled download_run_once`,
  ),
  ...alike(
    [true],
    `etcd_multiaccess kubelet_rotate_certificates kubeadm_upgrade_auto_cert_renewal containerd_use_systemd_cgroup
    containerd_discard_unpacked_layers download_validate_certs download_container ping_access_ip cilium_cni_exclusive
    cilium_enable_ipv4 cilium_enable_ipv4_masquerade cilium_cgroup_auto_mount cilium_enable_host_legacy_routing
    cilium_enable_remote_node_identity calico_cni_pool rbac_enabled`,
  ),
  ...alike(
    [],
    `enable_nodelocaldns_secondary enable_coredns_k8s_external enable_coredns_k8s_endpoint_pod_names searchdomains
    nameservers disable_host_nameservers remove_default_searchdomains dynamic_kubelet_configuration kubeconfig_localhost
    kubectl_localhost system_upgrade https_proxy_cert_file unsafe_show_logs
    skip_http_proxy_on_os_packages allow_unsupported_distribution_setup ignore_assert_errors eviction_hard_control_plane
    kube_reserved ansible_become_flags ansible_become_exe ansible_private_key enable_cdi
    nri_enabled disable_ipv6_dns use_localhost_as_kubeapi_loadbalancer`,
  ),
  local_release_dir: ["/tmp/releases"],
  retry_stagger: [5],
  bootstrap_os: ["none"],
  system_namespace: ["kube-system"],
  sysctl_file_path: ["/etc/sysctl.d/99-sysctl.conf"],
  preinstall_selinux_state: ["permissive"],
  k8s_image_pull_policy: ["IfNotPresent"],
  certificates_key_size: [2048],
  kube_asymmetric_encryption_algorithm: ["RSA-2048", "ECDSA-P256"],
  cri_socket: (value) => String(value).endsWith("/containerd/containerd.sock"),
  kube_ca_cert_validity_period: ["87600h"],
  kube_owner: ["kube", "root"],
  kube_cert_group: ["kube-cert", "root"],
  kube_log_dir: ["/var/log/kubernetes"],
  kube_apiserver_insecure_port: [0, 8080],
  kube_apiserver_storage_backend: ["etcd3"],
  kube_controller_pod_eviction_timeout: ["5m0s"],
  kube_master_cpu_reserved: ["200m"],
  kube_master_memory_reserved: ["512M", "512Mi"],
  system_master_cpu_reserved: ["250m"],
  system_master_memory_reserved: ["256Mi"],
  system_reserved_cgroups_for_service_slice: ["system.slice"],
  kube_proxy_client_content_type: ["application/vnd.kubernetes.protobuf"],
  kubeadm_init_timeout: ["300s"],
  kubelet_deployment_type: ["host", "docker"],
  kubelet_cgroup_driver: ["systemd"],
  kubelet_kubelet_cgroups_cgroupfs: ["/system.slice/kubelet.service"],
  loadbalancer_apiserver_healthcheck_port: [8081],
  loadbalancer_apiserver_keepalive_timeout: ["5m"],
  ntp_servers: (value) => isList(value) && value.every((server) => /^\d\.pool\.ntp\.org iburst$/.test(String(server))),

  dns_mode: ["coredns", "kubedns", "dnsmasq_kubedns"],
  resolvconf_mode: ["host_resolvconf", "docker_dns", "none"],
  ndots: [2],
  ...alike([2], "dns_timeout dns_attempts dns_min_replicas coredns_replicas"),
  dns_cores_per_replica: [20, 256],
  dns_nodes_per_replica: [10, 16],

  // A member's container has no limits.
  ...alike([0], "etcd_memory_limit etcd_cpu_limit etcd_blkio_weight"),
  etcd_owner: ["etcd"],
  etcd_cert_group: ["root"],
  etcd_retries: [4],
  etcd_backup_prefix: ["/var/backups"],
  etcd_backup_retention_count: [-1],
  etcd_conf_dir: ["/etc/etcd"],
  etcd_initial_cluster_token: ["etcd-cluster-1"],

  containerd_snapshotter: ["overlayfs"],
  containerd_cfg_dir: ["/etc/containerd"],
  containerd_debug_level: ["info"],
  containerd_image_pull_progress_timeout: ["5m"],
  containerd_base_runtime_spec_rlimit_nofile: [65_535],
  containerd_limit_open_file_num: ["infinity", 1_048_576],
  ...alike(["infinity"], "containerd_limit_core containerd_limit_mem_lock containerd_limit_proc_num"),
  ...alike([16_777_216], "containerd_grpc_max_recv_message_size containerd_grpc_max_send_message_size"),

  calico_cni_name: ["k8s-pod-network"],
  calico_pool_name: ["default-pool"],
  calico_iptables_backend: ["Auto", "Legacy"],
  calico_felix_chaininsertmode: ["Insert"],
  calico_felix_prometheusmetricsport: [9091],
  calico_loglevel: ["info"],
  calico_vxlan_port: [4789],
  calico_vxlan_vni: [4096],
  global_as_num: [64_512],
  typha_replicas: [1],
  typha_max_connections_lower_limit: [300],
  flannel_vxlan_port: [8472],
  flannel_vxlan_vni: [1],
  cilium_ipam_mode: ["kubernetes", "cluster-pool"],
  cilium_identity_allocation_mode: ["crd", "kvstore"],
  cilium_loadbalancer_mode: ["snat"],
  cilium_monitor_aggregation: ["medium"],
  cilium_operator_replicas: [2],
  cilium_cluster_name: ["default"],
  cilium_encryption_type: ["ipsec"],
};

/** A variable of these families is surely meant for the cluster. One that is not listed above is usually off. */
export const clusterFamilies =
  /^(kube|kubelet|kubeadm|kubekeel|etcd|containerd|coredns|dns|audit|loadbalancer|calico|typha|flannel|cilium)_|_csi_enabled$/;

/** The details of what kubekeel never installs. Only the switch that turns such a thing on is judged. */
export const unbuiltFamilies = /^(kube_(ovn|router|vip)|kubelet_csr_approver)_/;

/** The variables of each network plugin, which mean nothing under another. */
export const pluginFamilies = {
  calico: /^(calico_|typha_|peer_with_|global_as_num$)/,
  flannel: /^flannel_/,
  cilium: /^cilium_(?!deploy_additionally)/,
} as const;

/** What Kubespray installs when a switch is on, and kubekeel does not. */
export const addons: Readonly<Record<string, string>> = {
  enable_nodelocaldns: "node-local DNS",
  enable_dns_autoscaler: "the DNS autoscaler",
  dashboard_enabled: "the dashboard",
  helm_enabled: "Helm",
  krew_enabled: "Krew",
  registry_enabled: "an image registry",
  metrics_server_enabled: "the metrics server",
  local_path_provisioner_enabled: "the local-path provisioner",
  local_volume_provisioner_enabled: "the local-volume provisioner",
  cephfs_provisioner_enabled: "the CephFS provisioner",
  rbd_provisioner_enabled: "the RBD provisioner",
  persistent_volumes_enabled: "the cloud's storage classes",
  csi_snapshot_controller_enabled: "the snapshot controller",
  gateway_api_enabled: "the Gateway API's resources",
  ingress_nginx_enabled: "the nginx ingress controller",
  ingress_alb_enabled: "the ALB ingress controller",
  ingress_ambassador_enabled: "the Ambassador ingress controller",
  cert_manager_enabled: "cert-manager",
  metallb_enabled: "MetalLB",
  argocd_enabled: "Argo CD",
  istio_enabled: "Istio",
  efk_enabled: "log collection",
  node_feature_discovery_enabled: "node feature discovery",
  nvidia_accelerator_enabled: "NVIDIA's drivers",
  scheduler_plugins_enabled: "the scheduler plugins",
  deploy_netchecker: "the network checker",
  ntp_enabled: "a time service",
  auto_renew_certificates: "a timer that renews certificates",
};

export const addonsOnByDefault: ReadonlySet<string> = new Set(["enable_nodelocaldns", "enable_dns_autoscaler"]);
