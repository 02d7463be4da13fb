import type { Limit } from "./refused.ts";
import { alike, type Usual } from "./usual.ts";

const off = (names: string): Record<string, Usual> => alike([], names);
const anyValue: Usual = () => true;

/** What the k3s dialects can ask for and kubekeel cannot do, where going on would give another cluster. */
export const k3sLimits: readonly Limit[] = [
  {
    why: "keeps k3s installed, enabled and running; `reset` removes it",
    harmless: {
      ...alike(["installed", "started", "restarted"], "k3s_state k3s_cluster_state"),
      k3s_start_on_boot: [true],
    },
  },
  { why: "runs k3s as root", harmless: off("k3s_non_root") },
  { why: "must know each node's name beforehand", harmless: off("k3s_node_id") },
  { why: "builds only servers that run every part", harmless: { k3s_control_workers: [true] } },
  { why: "builds only releases of k3s that no longer have this", harmless: off("k3s_dqlite_datastore") },
  {
    why: "checks and writes one `config.yaml`, from `k3s_server` and `k3s_agent`",
    harmless: off("k3s_server_config_yaml_d_files k3s_agent_config_yaml_d_files"),
  },
  {
    why: "installs no download that it cannot verify; save the file, and name it in `extra_manifests`",
    harmless: off("k3s_server_manifests_urls"),
  },
  {
    why: "writes no static pods; `extra_manifests` takes a DaemonSet",
    harmless: off("k3s_server_pod_manifests_templates k3s_server_pod_manifests_urls"),
  },
];

/** What techno-tim's playbook installs beside k3s when the variable is set. */
export const k3sAddons: Readonly<Record<string, string>> = {
  kube_vip_tag_version: "kube-vip, whose part `kubekeel_vip` can take",
  metal_lb_ip_range: "MetalLB",
  calico_iface: "Calico",
  cilium_iface: "Cilium",
};

/** The dialects' other variables, with the values that ask for nothing more than kubekeel does. */
export const k3sUsualValues: Readonly<Record<string, Usual>> = {
  ...alike(
    anyValue,
    `k3s_become k3s_become_for_all k3s_become_for_systemd k3s_become_for_install_dir k3s_become_for_usr_local_bin
    k3s_become_for_package_install k3s_become_for_kubectl k3s_become_for_uninstall k3s_build_cluster k3s_control_delegate
    k3s_skip_validation k3s_skip_env_checks k3s_skip_post_checks k3s_use_experimental k3s_use_unsupported_config
    k3s_install_hard_links`,
  ),
  ...off("manage_firewall user_kubectl kubeconfig system_timezone proxmox_lxc_configure"),
  ...off(Object.keys(k3sAddons).join(" ")),
  systemd_dir: ["/etc/systemd/system"],
  k3s_config_yaml_d_dir: ["/etc/rancher/k3s/config.yaml.d"],
};
