import { isAtLeast } from "../../artifacts/versions.ts";
import type { ComponentSpec, KubernetesSpec } from "../cluster.ts";
import type { SettingsReader } from "../reader.ts";
import { apiServer, controllerManager, scheduler } from "../settings/control-plane.ts";
import { accessParts } from "./access.ts";
import { admissionParts } from "./admission.ts";
import { auditParts } from "./audit.ts";
import { apiServerConfig, combine, configFile, directoryVolume, type Part } from "./component.ts";
import type { Context } from "./context.ts";
import { foldStrings, gatesOf, merge, present, toStrings } from "./fold.ts";
import { changesTo, forgottenOf, inheritedCluster, saidBy } from "./inherited.ts";

const components = {
  apiServer: {
    program: "kube-apiserver",
    section: apiServer,
    gates: "kube_apiserver_feature_gates",
    extraArgs: "kube_kubeadm_apiserver_extra_args",
    extraVolumes: "apiserver_extra_volumes",
  },
  controllerManager: {
    program: "kube-controller-manager",
    section: controllerManager,
    gates: "kube_controller_feature_gates",
    extraArgs: "kube_kubeadm_controller_extra_args",
    extraVolumes: "controller_manager_extra_volumes",
  },
  scheduler: {
    program: "kube-scheduler",
    section: scheduler,
    gates: "kube_scheduler_feature_gates",
    extraArgs: "kube_kubeadm_scheduler_extra_args",
    extraVolumes: "scheduler_extra_volumes",
  },
} as const;

type ComponentName = keyof typeof components;

/** Flags that certificates, balancers or other components must agree with, each with the setting that reaches them all. */
const derivedFlags = new Map([
  ["advertise-address", "ip"],
  ["etcd-servers", "the etcd group"],
  ["etcd-cafile", "etcd_cert_dir"],
  ["etcd-certfile", "etcd_cert_dir"],
  ["etcd-keyfile", "etcd_cert_dir"],
  ["service-cluster-ip-range", "kube_service_addresses"],
  ["cluster-cidr", "kube_pods_subnet"],
  ["node-cidr-mask-size", "kube_network_node_prefix"],
  ["node-cidr-mask-size-ipv4", "kube_network_node_prefix"],
]);

export function buildControlPlane(context: Context): Pick<KubernetesSpec, ComponentName> {
  const { read } = context;
  const features = [...accessParts(context), ...admissionParts(context), ...auditParts(read), tracingPart(context)];
  if (read.get("kubelet_rotate_server_certificates")) {
    features.push({ args: { "kubelet-certificate-authority": `${read.get("kube_cert_dir")}/ca.crt` } });
  }
  return {
    apiServer: buildComponent(read, "apiServer", features),
    controllerManager: buildComponent(read, "controllerManager", []),
    scheduler: buildComponent(read, "scheduler", [schedulerConfigPart(read)]),
  };
}

function buildComponent(read: SettingsReader, name: ComponentName, features: readonly Part[]): ComponentSpec {
  const { program, section, gates, extraArgs, extraVolumes } = components[name];
  const [said, inherited] = [saidBy(read), inheritedCluster(read)];
  const common = toStrings({
    profiling: said.get("kube_profiling"),
    "tls-min-version": read.get("tls_min_version"),
    "tls-cipher-suites": read.get("tls_cipher_suites"),
    "feature-gates": Object.entries(gatesOf(read, gates)).map(([gate, state]) => `${gate}=${state}`),
  });
  const volumes = (read.get(extraVolumes) ?? []).map(({ readOnly, writable, ...volume }) => ({
    ...volume,
    readOnly: readOnly ?? !writable,
  }));
  const own = { args: read.get(extraArgs), volumes };
  const parts = [{ args: common }, { args: foldStrings(said, section) }, ...features];
  const component = inherited
    ? { ...combine([changesTo(read, program, inherited, parts, own)]), forgotten: forgottenOf(read, program) }
    : combine([...parts, own]);

  refuseDerivedFlags(read, name);
  const places = component.volumes.flatMap((volume) => [volume.name, volume.mountPath]);
  const repeated = places.find((place, index) => places.indexOf(place) !== index);
  if (repeated) {
    read.refuse([extraVolumes], {
      cause: `two volumes of one pod have ${repeated.startsWith("/") ? "the mount path" : "the name"} ${repeated}`,
      fix: `change or remove one, in ${extraVolumes}`,
    });
  }
  return component;
}

function refuseDerivedFlags(read: SettingsReader, name: ComponentName): void {
  const owners = new Map(derivedFlags);
  if (name === "apiServer") {
    owners.set("secure-port", "kube_apiserver_port").set("anonymous-auth", "kube_api_anonymous_auth");
    if (read.get("kube_token_auth")) owners.set("token-auth-file", "kube_token_auth");
    if (read.get("kube_encrypt_secret_data")) owners.set("encryption-provider-config", "kube_encrypt_secret_data");
    if (read.get("etcd_events_cluster_enabled")) owners.set("etcd-servers-overrides", "etcd_events_cluster_enabled");
  }
  const { extraArgs } = components[name];
  for (const flag of Object.keys(read.get(extraArgs) ?? {})) {
    const owner = owners.get(flag);
    if (owner === undefined) continue;
    read.refuse([extraArgs], {
      cause: `${extraArgs} sets ${flag}, which kubekeel derives from ${owner}`,
      fix: `remove the flag, and use ${owner}`,
    });
  }
}

function tracingPart({ read, versions }: Context): Part {
  if (!read.get("kube_apiserver_tracing")) return {};
  return configFile(apiServerConfig, "tracing-config-file", "tracing.yaml", {
    apiVersion: `apiserver.config.k8s.io/${isAtLeast(versions.kubernetes, "1.34") ? "v1" : "v1beta1"}`,
    kind: "TracingConfiguration",
    endpoint: read.get("kube_apiserver_tracing_endpoint"),
    samplingRatePerMillion: read.get("kube_apiserver_tracing_sampling_rate_per_million"),
  });
}

function schedulerConfigPart(read: SettingsReader): Part {
  const fields = present({
    profiles: read.get("kube_scheduler_profiles"),
    extenders: read.get("kube_scheduler_extenders"),
    clientConnection: read.get("kube_scheduler_client_conn_extra_opts"),
    leaderElection: read.get("kube_scheduler_leader_elect_extra_opts"),
    ...read.get("kube_scheduler_config_extra_opts"),
  });
  if (Object.keys(fields).length === 0) return {};

  // With a file, the scheduler ignores the flags that say the last two.
  const base = {
    apiVersion: "kubescheduler.config.k8s.io/v1",
    kind: "KubeSchedulerConfiguration",
    clientConnection: { kubeconfig: "/etc/kubernetes/scheduler.conf" },
    enableProfiling: read.get("kube_profiling"),
  };
  const volume = directoryVolume("scheduler-config", "/etc/kubernetes/scheduler");
  return configFile(volume, "config", "config.yaml", merge(base, fields));
}
