import { chooseVersions } from "../../artifacts/versions.ts";
import type { Variables } from "../../inventory/types.ts";
import { namesIn, settings } from "../settings/index.ts";

const serviceAddress = (index: number): string =>
  `{{ kube_service_addresses | ansible.utils.ipaddr(${index}) | ansible.utils.ipaddr('address') }}`;

/** What Kubespray's roles define and inventories refer to, beyond the tables' constants. */
const referredTo: Variables = {
  credentials_dir: "{{ inventory_dir }}/credentials",
  // Kubespray's default for `kube_encrypt_token`, under a name of its own so that a waived value cannot hide it.
  saved_encrypt_token: "{{ lookup('password', credentials_dir + '/kube_encrypt_token.creds') }}",
  local_release_dir: "/tmp/releases",
  kube_config_dir: "/etc/kubernetes",
  kube_manifest_dir: "{{ kube_config_dir }}/manifests",
  etcd_cert_dir: "{{ etcd_config_dir }}/ssl",
  etcd_deployment_type: "host",
  container_manager: "containerd",
  dns_domain: "{{ cluster_name }}",
  dns_mode: "coredns",
  ndots: 2,
  enable_nodelocaldns: true,
  nodelocaldns_ip: "169.254.25.10",
  metallb_enabled: false,
  ipv4_stack: true,
  ipv6_stack: false,
  kube_service_subnets: "{{ kube_service_addresses }}",
  kube_pods_subnets: "{{ kube_pods_subnet }}",
  kube_apiserver_ip: serviceAddress(1),
  skydns_server: serviceAddress(10),
  kube_override_hostname: "{{ inventory_hostname }}",
  kube_major_version: "{{ kube_version.lstrip('v').split('.')[:2] | join('.') }}",
  main_ip: "{{ ip if ip is defined else ansible_default_ipv4.address }}",
  main_access_ip: "{{ access_ip if access_ip is defined else main_ip }}",
  etcd_address: "{{ main_ip }}",
  etcd_access_address: "{{ main_access_ip }}",
  kube_apiserver_address: "{{ main_ip }}",
  host_os: "linux",
  host_architecture: "{{ 'arm64' if ansible_architecture == 'aarch64' else 'amd64' }}",
  image_arch: "{{ host_architecture }}",
  github_url: "https://github.com",
  dl_k8s_io_url: "https://dl.k8s.io",
  gcr_image_repo: "gcr.io",
  kube_feature_gates: [],
  supplementary_addresses_in_ssl_keys: [],
  upstream_dns_servers: [],
};

/** The lowest layer of variables, for templates. Settings themselves take their defaults from the tables. */
export function roleDefaults(): Variables {
  const constants = namesIn(settings).flatMap((name) => {
    const fallback = settings[name].default;
    return fallback === undefined ? [] : [[name, fallback] as const];
  });
  const versions = chooseVersions({});
  return {
    ...Object.fromEntries(constants),
    ...referredTo,
    kube_version: versions.kubernetes,
    etcd_version: versions.etcd,
    containerd_version: versions.containerd,
    runc_version: versions.runc,
    cni_version: versions.cniPlugins,
    coredns_version: versions.coredns,
    pod_infra_version: versions.pause,
  };
}
