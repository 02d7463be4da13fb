// What kubeadm keeps in the cluster for its own use.

import { tally } from "../../pki/election.ts";
import { owesReaders } from "../authorities.ts";
import { fromYaml, toYaml } from "../documents.ts";
import { clusterConfiguration, initConfiguration } from "../kubeadm-config.ts";
import { parseKubeconfig } from "../kubeconfig.ts";
import { kubeletConfiguration } from "../kubelet.ts";
import { folderOf, urlOf } from "../node.ts";
import { type Addon, kubeadm } from "./addon.ts";
import { ids, type Planning } from "./situation.ts";
import { whyUpgradeKubelet } from "./upgrade.ts";

export function joinRules(planning: Planning): Addon {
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
export function kubeadmConfig(planning: Planning): Addon {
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
export function adoptedKubeadmConfig(planning: Planning): Addon {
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
