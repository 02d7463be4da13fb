import type { Legacy, ServiceFiles } from "../../engine/legacy.ts";
import type { Fleet } from "../fleet.ts";
import type { Observation } from "../observe.ts";
import type { ClusterStep } from "../plan.ts";
import type { RecordedHost } from "../recorded.ts";

/** How etcd, Kubernetes or k3s is taken over. */
export interface Part {
  /** For each host that runs it. It may ask the hosts and their services more, and changes nothing. */
  read(cluster: {
    readonly fleet: Fleet;
    readonly hosts: readonly RecordedHost[];
  }): Promise<ReadonlyMap<string, Legacy>>;
  /** What kubekeel would write for the services that its legacies name. Pure. */
  files(observation: Observation): readonly (ServiceFiles & { readonly host: string })[];
  /** What `adopt` does itself, so that `apply` finds nothing left. None of it may disturb a service. Pure. */
  steps(observation: Observation): readonly ClusterStep[];
}
