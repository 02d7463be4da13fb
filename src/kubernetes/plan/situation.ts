import type { Versions } from "../../artifacts/versions.ts";
import type { Endpoint } from "../../engine/channels.ts";
import type { HostAction } from "../../engine/host-actions.ts";
import { type Step, stepId } from "../../engine/step.ts";
import type { FileReview } from "../../engine/wanted-files.ts";
import type { NodeLayout } from "../../host/record.ts";
import type { HostState } from "../../host/state.ts";
import type { HostSpec, RolloutSpec } from "../../spec/cluster.ts";
import type { KubernetesAction } from "../actions/handlers.ts";
import type { NetworkInput } from "../network/packaged.ts";
import type { Routing } from "../network/routes.ts";
import type { Node } from "../node.ts";
import type { KubernetesHealth } from "../observe.ts";
import type { KubernetesReview } from "../review.ts";
import type { Stray } from "./strays.ts";

export type KubernetesStep = Step<HostAction | KubernetesAction>;

export interface KubernetesSituation {
  readonly versions: Versions;
  readonly rollout: RolloutSpec;
  readonly review: KubernetesReview;
  readonly health: KubernetesHealth;
  /** The hosts within `--limit`. */
  readonly chosen: ReadonlySet<string>;
  readonly prune: boolean;
  /** The hosts that answered, and hold a node which the inventory does not give them. */
  readonly leavers: readonly NodeLeaver[];
  readonly etcd: {
    /** By host: a new etcd CA is one more reason to restart an API server. */
    readonly certificates: ReadonlyMap<string, FileReview>;
    /** The steps after which etcd serves. */
    readonly healthy: readonly string[];
  };
}

export interface NodeLeaver {
  /** It has a `spec` if it stays in the inventory. */
  readonly host: Pick<HostState, "name" | "facts"> & { readonly spec?: HostSpec };
  readonly node: NodeLayout;
  /** The ID of the step after which nothing more is done on the host. */
  readonly lastStep: string;
}

/** The situation, with the choices that all of Kubernetes's planners share. */
export interface Planning extends KubernetesSituation {
  /** The control-plane host that does what is done once for the cluster. */
  readonly admin: Node;
  /** The API servers, the admin's first. */
  readonly api: readonly Endpoint[];
  /** The Nodes that this run removes. */
  readonly leaving: readonly Stray[];
  readonly bridge?: Routing;
  /** Where kubekeel installs the network from a release. */
  readonly network?: NetworkInput;
}

export const ids = {
  secrets: (host: string): string => stepId("certificates", host),
  images: (host: string): string => stepId("images", host),
  network: (host: string): string => stepId("network", host),
  node: (host: string): string => stepId("node", host),
  start: (service: string, host: string): string => stepId(`start-${service}`, host),
  restart: (service: string, host: string): string => stepId(`restart-${service}`, host),
  addon: (name: string): string => `addon-${name}`,
};
