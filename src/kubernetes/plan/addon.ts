import type { Strings } from "../../spec/cluster.ts";
import { patchesDir } from "../actions/addons.ts";
import { toYaml } from "../documents.ts";
import { clusterConfiguration, initConfiguration } from "../kubeadm-config.ts";
import { type Address, folderOf } from "../node.ts";
import type { KubernetesStep, Planning } from "./situation.ts";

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

export function kubeadm(
  { review, admin }: Planning,
  phase: readonly string[],
  { endpoint, documents = [], patches }: { endpoint?: Address; documents?: readonly object[]; patches?: Strings } = {},
): KubernetesStep["actions"][number] {
  const init = { ...initConfiguration(review, admin), ...(patches && { patches: { directory: patchesDir } }) };
  const config = toYaml(init, clusterConfiguration(review, admin, endpoint), ...documents);
  return { type: "kubeadm", binDir: folderOf(admin, "kubeadm"), phase, config, patches };
}
