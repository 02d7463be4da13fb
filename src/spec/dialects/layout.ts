import type { Problem } from "../../errors.ts";
import type { Variables } from "../../inventory/types.ts";
import type { Distribution } from "../cluster.ts";

export type DialectName =
  | "kubespray"
  | "k3s-ansible"
  | "k3s-ansible (2020)"
  | "techno-tim"
  | "ansible-role-k3s"
  | "openshift-ansible"
  | "kubekeel_groups";

/** Which hosts have which role, as one dialect reads the inventory. Each list is sorted by name. */
export interface Layout {
  readonly dialect: DialectName;
  readonly distribution: Distribution;
  readonly members: readonly string[];
  /** For k3s: the members are those of an etcd that kubekeel builds, not k3s's embedded ones. */
  readonly ownEtcd?: boolean;
  readonly controlPlane: readonly string[];
  readonly workers: readonly string[];
  /** Hosts that only ever get a client certificate for etcd. */
  readonly etcdClients: readonly string[];
  /** Where the dialect's own defaults differ from the tables'. */
  readonly defaults: Variables;
  /** Why these roles, though they are the dialect's own reading, are only fit to be shown. */
  readonly doubt?: Problem;
}

export function union(...lists: readonly (readonly string[])[]): string[] {
  return [...new Set(lists.flat())].sort();
}
