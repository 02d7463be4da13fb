import type { Variables } from "../../inventory/types.ts";
import { apiServerConfig, configFile, type Part, toYaml } from "./component.ts";
import type { Context } from "./context.ts";
import { present } from "./fold.ts";
import { inheritedCluster } from "./inherited.ts";

export function admissionParts(context: Context): Part[] {
  const { read } = context;
  const asked = read.get("kube_apiserver_enable_admission_plugins") ?? [];
  const disabled = read.get("kube_apiserver_disable_admission_plugins") ?? [];
  const both = asked.find((plugin) => disabled.includes(plugin));
  if (both) {
    read.refuse(["kube_apiserver_enable_admission_plugins", "kube_apiserver_disable_admission_plugins"], {
      cause: `the admission plugin ${both} is both enabled and disabled`,
      fix: "remove it from one list",
    });
  }

  // The flag replaces kubeadm's own, which holds NodeRestriction.
  const running = inheritedCluster(read)?.running["kube-apiserver"].flags["enable-admission-plugins"]?.split(",");
  const base = !running || running.includes("NodeRestriction") ? ["NodeRestriction"] : [];
  const isAsAdopted = running && (asked.length === 0 || asked.join() === running.join());
  const enabled = (isAsAdopted ? running : [...new Set([...base, ...asked])]).filter(
    (plugin) => !disabled.includes(plugin),
  );
  const parts: Part[] =
    asked.length + disabled.length > 0 ? [{ args: { "enable-admission-plugins": enabled.join() } }] : [];
  const configurations = read.get("kube_apiserver_admission_control_config_file") ? pluginConfigurations(context) : {};
  if (asked.includes("EventRateLimit") && !configurations.EventRateLimit && !hasOwnFile(context)) {
    read.refuse(["kube_apiserver_enable_admission_plugins", "kube_apiserver_admission_control_config_file"], {
      cause: "the API server does not start with EventRateLimit and no limits",
      fix: "set kube_apiserver_admission_control_config_file and kube_apiserver_admission_event_rate_limits",
    });
  }
  if (Object.keys(configurations).length === 0) return parts;

  // PodNodeSelector's configuration is no API object, so it cannot be embedded; all get a file alike.
  const plugins = Object.entries(configurations).map(([name, content]) => ({
    name,
    path: `${apiServerConfig.hostPath}/${name.toLowerCase()}.yaml`,
    content: toYaml(content as Variables),
  }));
  const index = configFile(apiServerConfig, "admission-control-config-file", "admission.yaml", {
    apiVersion: "apiserver.config.k8s.io/v1",
    kind: "AdmissionConfiguration",
    plugins: plugins.map(({ name, path }) => ({ name, path })),
  });
  return [...parts, index, { files: plugins.map(({ path, content }) => ({ path, content })) }];
}

function hasOwnFile({ read }: Context): boolean {
  return read.get("kube_kubeadm_apiserver_extra_args")?.["admission-control-config-file"] !== undefined;
}

function pluginConfigurations(context: Context): Variables {
  const { read } = context;
  const limits = Object.values(read.get("kube_apiserver_admission_event_rate_limits") ?? {}).map(
    ({ cache_size, ...limit }) => present({ ...limit, cacheSize: cache_size }),
  );
  const selector = read.get("kube_apiserver_admission_plugins_podnodeselector_default_node_selector");
  const limitedResources = read.get("kube_resource_quota_limited_resources") ?? [];
  return present({
    EventRateLimit:
      limits.length > 0
        ? { apiVersion: "eventratelimit.admission.k8s.io/v1alpha1", kind: "Configuration", limits }
        : {},
    PodNodeSelector: selector ? { podNodeSelectorPluginConfig: { clusterDefaultNodeSelector: selector } } : {},
    ResourceQuota:
      limitedResources.length > 0
        ? { apiVersion: "apiserver.config.k8s.io/v1", kind: "ResourceQuotaConfiguration", limitedResources }
        : {},
    PodSecurity: read.get("kube_pod_security_use_default") ? podSecurity(context) : {},
  });
}

function podSecurity({ read, versions }: Context): Variables {
  const minor = `v${versions.kubernetes.split(".", 2).join(".")}`;
  const defaults = (["enforce", "audit", "warn"] as const).flatMap((mode) => [
    [mode, read.get(`kube_pod_security_default_${mode}`)],
    [`${mode}-version`, read.get(`kube_pod_security_default_${mode}_version`) ?? minor],
  ]);
  return {
    apiVersion: "pod-security.admission.config.k8s.io/v1",
    kind: "PodSecurityConfiguration",
    defaults: Object.fromEntries(defaults),
    exemptions: present({
      usernames: read.get("kube_pod_security_exemptions_usernames"),
      runtimeClasses: read.get("kube_pod_security_exemptions_runtime_class_names"),
      namespaces: read.get("kube_pod_security_exemptions_namespaces"),
    }),
  };
}
