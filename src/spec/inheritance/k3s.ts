import type { Variables } from "../../inventory/types.ts";
import type { Strings } from "../cluster.ts";
import type { K3sNodeSpec, K3sSpec } from "../k3s.ts";

export interface K3sSettings {
  /** Under their keys in `config.yaml`. Never a token, `server` or `cluster-init`. */
  readonly options: Variables;
  /** Without the variables that stand for an option. */
  readonly environment: Strings;
}

/**
 * What a node ran with when it was adopted; it may hold secrets. Whatever the inventory comes to name leaves it, and so
 * reverts once it leaves the inventory too.
 */
export interface K3sInheritance extends K3sSettings {
  readonly unit: string;
  /** The lines of its unit that kubekeel's would lack. */
  readonly unitSettings: K3sNodeSpec["unitSettings"];
  /** The content of `registries.yaml`. The file is the operator's, unless the host is a copy. */
  readonly registries?: Variables;
  /** The balancer or virtual IP that it joined through. */
  readonly registration?: K3sSpec["registration"];
  /** What drop-ins give, of `config.yaml` and of the unit. Those files stay the operator's. */
  readonly beside?: K3sSettings;
  /** All that the other tool's unit names. */
  readonly environmentFiles?: readonly string[];
  /** Where the data directory leads, if it is a link. An inventory may mean it by that name. */
  readonly dataDirTarget?: string;
  /** The host came after the adoption, and has all this from its peers. */
  readonly isCopy?: true;
}
