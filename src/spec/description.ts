import type { Origin, Problem } from "../errors.ts";
import type { Value } from "../inventory/types.ts";
import type { Distribution, Role } from "./cluster.ts";
import type { K3sDatastore } from "./k3s.ts";

/** The cluster as the inventory describes it, before any host is asked. */
export interface ClusterDescription {
  readonly name: string;
  readonly distribution: Distribution;
  /** The tool whose groups and variables the inventory uses. */
  readonly dialect: string;
  /** Of k3s. */
  readonly datastore?: K3sDatastore["kind"];
  readonly hosts: readonly { readonly name: string; readonly roles: readonly Role[] }[];
  readonly settings: readonly SettingDescription[];
  /** The variables that are set and not honoured. */
  readonly ignored: readonly string[];
  /** These include what `plan` and `apply` would refuse. */
  readonly warnings: readonly Problem[];
}

/** One value of one honoured setting. A setting that differs between hosts has a row for each value. */
export interface SettingDescription {
  readonly name: string;
  /** Absent when the value is secret, needs the host's facts, or is wrong: `withheld` says which. */
  readonly value?: Value;
  readonly withheld?: "secret" | "needs-facts" | "invalid";
  /** Absent for a default. */
  readonly origin?: Origin;
  /** Absent when the value holds for every host that uses the setting. */
  readonly hosts?: readonly string[];
}
