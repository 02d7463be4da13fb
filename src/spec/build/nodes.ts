import { isAtLeast } from "../../artifacts/versions.ts";
import type { Variables } from "../../inventory/types.ts";
import { isDnsName } from "../addresses.ts";
import type { ContainerdSpec, NodeSpec, RegistrySpec, Strings } from "../cluster.ts";
import { secondsOf } from "../formats.ts";
import type { SettingsReader } from "../reader.ts";
import { namesIn } from "../settings/index.ts";
import { kubelet, reserved, runtime } from "../settings/node.ts";
import { refuseDuplicates } from "./checks.ts";
import type { Context } from "./context.ts";
import { foldFields, gatesOf, merge, present } from "./fold.ts";
import { inheritedKubelet, saidBy, wholeFlags } from "./inherited.ts";

/** With `protectKernelDefaults` the kubelet starts only if it finds these. */
const kubeletSysctls: Strings = {
  "kernel.keys.root_maxbytes": "25000000",
  "kernel.keys.root_maxkeys": "1000000",
  "kernel.panic": "10",
  "kernel.panic_on_oops": "1",
  "vm.overcommit_memory": "1",
  "vm.panic_on_oom": "0",
};

export function buildNodes(context: Context): NodeSpec[] {
  const { read, layout } = context;
  const controlPlane = new Set(layout.controlPlane);
  const workers = new Set(layout.workers);
  const kubeletSettings = [...namesIn(kubelet), ...namesIn(reserved)];
  const workerConfigOf = read.sharing(kubeletSettings, (host) => buildKubeletConfig(context, host, true));
  const containerdOf = read.sharing(namesIn(runtime), (host) => buildContainerd(read, host));

  const nodes = read.source.audiences.nodes.map((host): NodeSpec => {
    const worker = workers.has(host);
    const inherited = read.source.inherited?.get(host)?.node;
    const kubeletConfig = worker ? workerConfigOf(host) : buildKubeletConfig(context, host, false);
    // An adopted kubelet has found what it needs of the kernel.
    const isGuarded = kubeletConfig.protectKernelDefaults && !inherited?.adopted;
    const sysctls = (read.get("additional_sysctl", host) ?? []).map(({ name, value }) => [name, value]);
    refuseLoopback(context, host);
    // It has one valid value, so reading it is its check.
    read.get("container_manager", host);
    return {
      host,
      name: nodeName(context, host),
      controlPlane: controlPlane.has(host),
      worker,
      labels: read.get("node_labels", host) ?? {},
      taints: read.get("node_taints", host) ?? [],
      kubeletConfig,
      kubeletFlags: buildKubeletFlags(context, host, worker),
      containerd: containerdOf(host),
      sysctls: { ...(isGuarded ? kubeletSysctls : {}), ...Object.fromEntries(sysctls) },
      ...(inherited && { inherited }),
      ...(inherited?.adopted && {
        keepsRelease: context.versions.kubernetes === inherited.cluster.version && !saidBy(read).get("kube_version"),
      }),
    };
  });

  const claims = nodes.map(({ host, name }) => ({ host, value: name, from: ["kube_override_hostname"] as const }));
  refuseDuplicates(read, "node name", claims);
  if (read.get("kubelet_rotate_server_certificates") && read.get("kubelet_csr_approver_enabled") !== false) {
    read.warn(["kubelet_rotate_server_certificates"], {
      cause:
        "kubekeel installs no approver for the kubelets' serving certificates, and logs and exec fail without them",
      fix: "install one or approve them yourself, and set kubelet_csr_approver_enabled to false",
    });
  }
  return nodes;
}

function nodeName({ read, facts }: Context, host: string): string {
  if (!read.isKnown("kube_override_hostname", host)) return "";
  const wanted = read.get("kube_override_hostname", host) ?? host;
  const known = facts.get(host);
  const name = String(wanted || (known?.ansible_nodename ?? known?.ansible_hostname ?? "")).toLowerCase();
  // The name is also the value of the label kubernetes.io/hostname.
  const isValid = isDnsName(name) && name.length <= 63;
  if (!isValid && !(name === "" && read.lacksFacts(host))) {
    read.refuse(["kube_override_hostname"], {
      code: "setting-invalid",
      host,
      cause: `${JSON.stringify(name)} cannot name a Node, which takes at most 63 letters, digits, dots and dashes`,
      fix: "rename the host, or set kube_override_hostname for it",
    });
  }
  return name;
}

function refuseLoopback({ read, addresses }: Context, host: string): void {
  const { address, accessAddress } = addresses.get(host) ?? {};
  if (!address?.startsWith("127.") && !accessAddress?.startsWith("127.")) return;
  read.refuse(["ip", "access_ip"], {
    code: "setting-invalid",
    host,
    cause: "a node cannot have a loopback address",
    fix: "set `ip` to an address that pods and other hosts can reach",
  });
}

function inheritedOn({ read, versions }: Context, host: string): ReturnType<typeof inheritedKubelet> | undefined {
  const inherited = read.source.inherited?.get(host)?.node;
  return inherited && inheritedKubelet(read, inherited, versions.kubernetes);
}

function buildKubeletFlags(context: Context, host: string, worker: boolean): readonly string[] {
  const read = saidBy(context.read);
  const level: number | undefined = read.get("kube_log_level", host);
  const asked = [
    ...(level === undefined ? [] : [`--v=${level}`]),
    ...(read.get("kubelet_custom_flags", host) ?? []),
    ...((worker && read.get("kubelet_node_custom_flags", host)) || []),
  ];
  const running = inheritedOn(context, host)?.flags;
  return running ? [...running, ...wholeFlags(asked).filter((word) => !running.includes(word))] : asked;
}

function buildKubeletConfig(context: Context, host: string, worker: boolean): Variables {
  const { versions } = context;
  const read = saidBy(context.read);
  const allowsSwap = context.read.get("kubelet_fail_swap_on", host) === false && isAtLeast(versions.kubernetes, "1.30");
  const parallelPulls = read.get("kubelet_max_parallel_image_pulls", host);
  const failCgroupV1 = read.get("kubelet_fail_cgroup_v1", host);
  const tracing =
    context.read.get("kubelet_tracing", host) &&
    present({
      endpoint: read.get("kubelet_tracing_endpoint", host),
      samplingRatePerMillion: read.get("kubelet_tracing_sampling_rate_per_million", host),
    });
  const inherited = inheritedOn(context, host)?.config;
  const derived = present({
    featureGates: gatesOf(read, "kubelet_feature_gates", host),
    tlsMinVersion: read.get("tls_min_version"),
    tlsCipherSuites: read.get("tls_cipher_suites"),
    memorySwap: allowsSwap ? present({ swapBehavior: read.get("kubelet_swap_behavior", host) }) : undefined,
    failCgroupV1: isAtLeast(versions.kubernetes, "1.35") ? failCgroupV1 : undefined,
    maxParallelImagePulls: parallelPulls,
    serializeImagePulls:
      parallelPulls === undefined || parallelPulls === inherited?.maxParallelImagePulls
        ? undefined
        : parallelPulls === 1,
    systemReservedCgroup: context.read.get("system_reserved", host)
      ? read.get("system_reserved_cgroups", host)
      : undefined,
    tracing: tracing || undefined,
  });
  const config = merge(
    inherited,
    foldFields(read, kubelet, host),
    foldFields(read, reserved, host),
    derived,
    read.get("kubelet_config_extra_args", host),
    worker ? read.get("kubelet_node_config_extra_args", host) : undefined,
  );

  const { shutdownGracePeriod: whole, shutdownGracePeriodCriticalPods: critical } = config;
  if (secondsOf(String(critical)) > secondsOf(String(whole))) {
    context.read.refuse(
      ["kubelet_shutdown_grace_period", "kubelet_shutdown_grace_period_critical_pods", "kubelet_config_extra_args"],
      {
        host,
        cause: `the kubelet does not start with a shutdown period (${whole}) under its part for critical pods (${critical})`,
        fix: "lower kubelet_shutdown_grace_period_critical_pods",
      },
    );
  }
  return config;
}

export function buildContainerd(read: SettingsReader, host: string): ContainerdSpec {
  return {
    rootDir: read.get("containerd_storage_dir", host),
    stateDir: read.get("containerd_state_dir", host),
    runtimeOptions: merge(foldFields(read, runtime, host), read.get("containerd_extra_runtime_args", host)),
    registries: buildRegistries(read, host),
  };
}

function buildRegistries(read: SettingsReader, host: string): RegistrySpec[] {
  const current = read.get("containerd_registries_mirrors", host) ?? [];
  const fromMap = (name: `containerd${"" | "_insecure"}_registries`, skip_verify: boolean): typeof current =>
    Object.entries(read.get(name, host) ?? {}).map(([prefix, urls]) => ({
      prefix,
      mirrors: urls.map((url) => ({ host: url, skip_verify })),
    }));
  const all = [
    ...current,
    ...fromMap("containerd_insecure_registries", true),
    ...fromMap("containerd_registries", false),
  ];

  const repeated = current.find(({ prefix }, index) => current.findIndex((each) => each.prefix === prefix) !== index);
  if (repeated) {
    read.refuse(["containerd_registries_mirrors"], {
      host,
      cause: `containerd_registries_mirrors has two entries for ${repeated.prefix}`,
      fix: "list all its mirrors in one",
    });
  }
  const firstForEach = all.filter(({ prefix }, index) => all.findIndex((each) => each.prefix === prefix) === index);
  return firstForEach.map(({ prefix, server, mirrors = [] }) => ({
    prefix,
    server,
    mirrors: mirrors.map((mirror) => ({
      host: mirror.host,
      capabilities: mirror.capabilities ?? ["pull", "resolve"],
      skipVerify: mirror.skip_verify ?? false,
      overridePath: mirror.override_path ?? false,
    })),
  }));
}
