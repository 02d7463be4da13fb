import { isAtLeast } from "../../artifacts/versions.ts";
import { formedStepId } from "../../engine/formed.ts";
import { installStepId } from "../../engine/program-review.ts";
import { idsOf, placeAfter } from "../../engine/step.ts";
import { diffOf } from "../../engine/wanted-files.ts";
import { KubekeelError } from "../../errors.ts";
import { tally } from "../../pki/election.ts";
import type { KubernetesSpec, Strings } from "../../spec/cluster.ts";
import { configMap, patchesDir } from "../actions/addons.ts";
import { owesReaders } from "../authorities.ts";
import { balancerPod } from "../balancer.ts";
import { digestOf, fromYaml, toYaml } from "../documents.ts";
import { describeAdoptedProxy } from "../inherit/proxy.ts";
import { clusterConfiguration, initConfiguration } from "../kubeadm-config.ts";
import { parseKubeconfig } from "../kubeconfig.ts";
import { kubeletConfiguration } from "../kubelet.ts";
import { kubernetesPart } from "../layout.ts";
import { networkDaemonSet } from "../network/packaged.ts";
import { type Address, balancedAddress, folderOf, urlOf } from "../node.ts";
import { daemonSetPath, dnsDeploymentPath, kubeProxyPath } from "../objects.ts";
import { networkImagesForRunningNodes } from "./images.ts";
import { ids, type KubernetesStep, type Planning } from "./situation.ts";
import { controlPlaneUpgrades, heldBack, whyUpgradeKubelet } from "./upgrade.ts";

/** Something that lives in the API, and is applied once for the cluster. */
export interface Addon {
  readonly name: string;
  readonly summary: string;
  /** The settings that it follows from. The cluster keeps those last applied, and the plan shows the difference. */
  readonly inputs: string;
  readonly isPresent: boolean;
  /** For one that another tool applied: its settings as they are found. They count until kubekeel has noted its own. */
  readonly found?: string;
  /** Why it must be applied even though its settings are the same. */
  readonly due?: string;
  readonly actions: KubernetesStep["actions"];
  /** The path of the workload whose pods must be replaced after a change. */
  readonly workload?: string;
  readonly needs?: readonly string[];
}

export function planAddons(planning: Planning): readonly KubernetesStep[] {
  const isAdopted = planning.review.kubernetes.inherited !== undefined;
  // What kubekeel did not put there it cannot apply unseen.
  if (isAdopted && !planning.health.objects) return [];
  const first = planAddon(planning, joinRules(planning));
  const held = heldBack(planning)?.addons ?? [];
  const addons = isAdopted ? [adoptedKubeadmConfig, kubeProxy] : [kubeadmConfig, kubeProxy, packagedNetwork, coreDns];
  const others = addons.flatMap((describe) => {
    const addon = describe(planning);
    return addon && !held.includes(addon.name) ? planAddon(planning, addon) : [];
  });
  // kubeadm's first call gives the administrators their role, and in some releases two that race to do so fail.
  return [...first, ...others.map((step) => placeAfter(step, idsOf(first)))];
}

/** What `adopt` notes as applied, so that these are first touched when they change. */
export function adoptedAddons(planning: Planning): readonly Pick<Addon, "name" | "inputs">[] {
  return [joinRules(planning), adoptedKubeadmConfig(planning)];
}

function planAddon(planning: Planning, addon: Addon): readonly KubernetesStep[] {
  const { review, health, admin, api } = planning;
  const { name, summary, inputs, isPresent, due, workload, needs = [] } = addon;
  const noted = health.objects?.applied[name];
  const applied = noted ?? addon.found;
  if (isPresent && applied === inputs && !due) return [];

  const isUnknown = !health.objects && review.witnesses.length > 0 && !due;
  const isChange = applied !== undefined;
  const note = { api, addon: name, inputs };
  const rolls = workload !== undefined && (isChange || isUnknown);
  const whyChanged = applied === inputs ? "it is missing or was altered" : "its settings changed";
  const whyKnown = due ?? (isChange ? whyChanged : "it is new");
  return [
    {
      id: ids.addon(name),
      host: admin.host,
      service: workload ? name : "cluster",
      summary,
      reason: isUnknown ? "only if it is out of date: the API does not answer yet" : whyKnown,
      impact: isChange && rolls ? "restart" : "none",
      clusterWide: true,
      needs: [
        formedStepId(kubernetesPart),
        ids.start("control-plane", admin.host),
        ids.secrets(admin.host),
        installStepId("kubelet", admin.host),
        ...controlPlaneUpgrades(planning),
        ...needs,
      ],
      after: rolls ? review.nodes.map(({ host }) => ids.images(host)) : [],
      changes: isChange && applied !== inputs ? [{ path: name, kind: "update", diff: diffOf(applied, inputs) }] : [],
      actions: [
        ...(isUnknown ? [{ type: "skip-if-applied", ...note } as const] : []),
        // Without it, a run that is killed before the pods are replaced would leave no sign of that.
        ...(applied !== undefined && noted === undefined
          ? [{ type: "note-applied", ...note, inputs: applied } as const]
          : []),
        ...addon.actions,
        ...(rolls ? [{ type: "roll-workload", api, path: workload, inputs } as const] : []),
        { type: "note-applied", ...note },
      ],
    },
  ];
}

function kubeadm(
  { review, admin }: Planning,
  phase: readonly string[],
  { endpoint, documents = [], patches }: { endpoint?: Address; documents?: readonly object[]; patches?: Strings } = {},
): KubernetesStep["actions"][number] {
  const init = { ...initConfiguration(review, admin), ...(patches && { patches: { directory: patchesDir } }) };
  const config = toYaml(init, clusterConfiguration(review, admin, endpoint), ...documents);
  return { type: "kubeadm", binDir: folderOf(admin, "kubeadm"), phase, config, patches };
}

function joinRules(planning: Planning): Addon {
  const { review, health, api } = planning;
  const server = urlOf(review.endpoint);
  // Each release may bring new roles. kubeadm's configuration is stored after them, so it tells whose they are.
  const [stored] = fromYaml<{ kubernetesVersion?: string }>(health.objects?.applied["kubeadm-config"]);
  const isOfFormer = stored
    ? stored.kubernetesVersion !== `v${review.version}`
    : review.nodes.some((node) => whyUpgradeKubelet(planning, node));
  const published = parseKubeconfig(health.objects?.clusterInfo);
  const adopted = review.kubernetes.inherited?.endpoint;
  const isAsAdopted = adopted !== undefined && urlOf(adopted) === server;
  const isOtherCa = published.authority
    ? published.authority !== review.authorities.ca.certificate
    : owesReaders(review, "ca");
  return {
    name: "join-rules",
    summary: "let nodes join, and publish cluster-info",
    inputs: toYaml({ server }),
    isPresent: published.server === server || isAsAdopted,
    due: isOfFormer
      ? `Kubernetes ${review.version} may need other roles`
      : isOtherCa
        ? "the CA has changed"
        : undefined,
    actions: [
      kubeadm(planning, ["bootstrap-token", "--skip-token-print"]),
      { type: "publish-endpoint", api, server, authority: review.authorities.ca.certificate },
    ],
  };
}

/**
 * For a plain `kubeadm join` or `upgrade`. It has room for one kubelet configuration, so it gets the commonest.
 * While a node does not answer, that cannot be told, and the stored one stays.
 */
function kubeadmConfig(planning: Planning): Addon {
  const { review, health, admin } = planning;
  const votes = review.nodes.map((node) => ({
    host: node.host,
    value: JSON.stringify(kubeletConfiguration(review.kubernetes, node)),
  }));
  const [, applied] = fromYaml<object>(health.objects?.applied["kubeadm-config"]);
  const kubelet: object = (review.absent.length > 0 && applied) || JSON.parse(tally(votes)[0]?.value ?? "{}");
  return {
    name: "kubeadm-config",
    summary: "store kubeadm's configuration in the cluster",
    inputs: toYaml(clusterConfiguration(review, admin), kubelet),
    isPresent: health.objects?.hasKubeadmConfig ?? false,
    actions: [kubeadm(planning, ["upload-config", "all"], { documents: [kubelet] })],
    needs: [ids.node(admin.host)],
  };
}

/** The kubelets' stored configuration stays the other tool's. The same host always stands for all. */
function adoptedKubeadmConfig(planning: Planning): Addon {
  const { review, health, admin } = planning;
  const servers = review.apiServers.map(({ node }) => node);
  const node = servers.find(({ inherited }) => inherited?.adopted?.controlPlane) ?? servers[0] ?? admin;
  const inputs = toYaml(clusterConfiguration(review, node));
  const config = `${toYaml(initConfiguration(review, admin))}---\n${inputs}`;
  return {
    name: "kubeadm-config",
    summary: "store kubeadm's configuration in the cluster",
    inputs,
    isPresent: health.objects?.hasKubeadmConfig ?? false,
    actions: [{ type: "kubeadm", binDir: folderOf(admin, "kubeadm"), phase: ["upload-config", "kubeadm"], config }],
  };
}

function kubeProxy(planning: Planning): Addon | undefined {
  const { review, health } = planning;
  const { kubernetes, version } = review;
  if (!kubernetes.kubeProxy) {
    if (health.objects?.proxyKubeconfig === undefined) return undefined;
    throw new KubekeelError({
      code: "change-unsupported",
      cause: "the inventory wants no kube-proxy, and the cluster runs one",
      fix: "once its replacement works, run `kubectl -n kube-system delete daemonset kube-proxy`",
    });
  }
  const endpoint = balancedAddress(kubernetes, review.endpoint);
  const configuration = {
    apiVersion: "kubeproxy.config.k8s.io/v1alpha1",
    kind: "KubeProxyConfiguration",
    ...kubernetes.kubeProxy,
  };
  const dialled = parseKubeconfig(health.objects?.proxyKubeconfig).server;
  const isMoving = dialled !== undefined && dialled !== urlOf(endpoint);
  const balancers = review.nodes.flatMap(({ host }) => [ids.start(balancerPod, host), ids.restart(balancerPod, host)]);
  const about = { name: "kube-proxy", summary: "apply kube-proxy", workload: kubeProxyPath };
  const adopted = describeAdoptedProxy(planning, urlOf(endpoint));
  if (adopted) return { ...about, ...adopted, needs: isMoving ? balancers : [] };
  return {
    ...about,
    inputs: toYaml({
      image: `${kubernetes.images.repository}/kube-proxy:v${version}`,
      server: urlOf(endpoint),
      configuration,
    }),
    isPresent: dialled === urlOf(endpoint),
    actions: [kubeadm(planning, ["addon", "kube-proxy"], { endpoint, documents: [configuration] })],
    needs: isMoving ? balancers : [],
  };
}

function packagedNetwork(planning: Planning): Addon | undefined {
  const { health, api, network: whole } = planning;
  if (!whole) return undefined;
  const { nodeCount: _, ...input } = whole;
  const { network } = input;
  return {
    name: network.plugin,
    summary: `apply ${network.plugin} ${network.version}`,
    // Helm values may hold secrets, and a ConfigMap is no place for those.
    inputs: toYaml(
      network.plugin === "cilium" ? { ...input, network: { ...network, values: digestOf(network.values) } } : input,
    ),
    isPresent: health.objects?.hasNetwork ?? false,
    actions: [...networkImagesForRunningNodes(planning), { type: "apply-network", api, input: whole }],
    workload: daemonSetPath(networkDaemonSet(network)),
  };
}

/** With kubeadm's probe, a pod that is ready may stay out of its Service for ten seconds. It still has 30 s to fail. */
const eagerDns = {
  "corednsdeployment+strategic.json": JSON.stringify({
    spec: {
      template: {
        spec: { containers: [{ name: "coredns", readinessProbe: { periodSeconds: 1, failureThreshold: 30 } }] },
      },
    },
  }),
};

function coreDns(planning: Planning): Addon {
  const { review, health, api } = planning;
  const corefile = corefileOf(review.kubernetes);
  return {
    name: "coredns",
    summary: "apply CoreDNS",
    inputs: toYaml({ image: review.kubernetes.images.coredns, corefile }),
    isPresent: health.objects?.hasDns ?? false,
    actions: [
      { type: "apply-objects", api, objects: [configMap("coredns", { Corefile: corefile })] },
      kubeadm(planning, ["addon", "coredns"], { patches: isAtLeast(review.version, "1.31") ? eagerDns : undefined }),
    ],
    workload: dnsDeploymentPath,
  };
}

/**
 * It uses only what every supported CoreDNS can read. `prefer_udp` is Kubespray's choice, and also marks the file as
 * customised: kubeadm replaces one that looks like a default with its own, which older releases cannot read.
 */
function corefileOf({ dnsDomain, upstreamDnsServers }: KubernetesSpec): string {
  return `.:53 {
    errors
    health {
        lameduck 5s
    }
    ready
    kubernetes ${dnsDomain} in-addr.arpa ip6.arpa {
        pods insecure
        fallthrough in-addr.arpa ip6.arpa
        ttl 30
    }
    prometheus :9153
    forward . ${upstreamDnsServers.join(" ") || "/etc/resolv.conf"} {
        prefer_udp
        max_concurrent 1000
    }
    cache 30
    loop
    reload
    loadbalance
}
`;
}
