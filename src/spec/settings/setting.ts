import type { Value } from "../../inventory/types.ts";
import type { Kind } from "../kinds.ts";

/** The hosts whose value counts. */
export type Audience = "all" | "members" | "control-plane" | "nodes";

export interface Placement {
  /** A cluster's setting must agree between its users; under `all`, a host that leaves it unset goes along. */
  readonly scope: "cluster" | "host";
  readonly usedBy: Audience;
}

export interface Row extends Partial<Placement> {
  readonly kind: Kind<unknown>;
  /** A constant. A cluster keeps the one that was in force when it first needed the setting. */
  readonly default?: Value;
  /** For the reference page: what holds without the setting, where that is no constant. */
  readonly unset?: string;
  /** Other names. The first that is set counts. */
  readonly aliases?: readonly string[];
  /** Where the value goes unchanged: a flag, an environment variable, or a dotted path into a configuration. */
  readonly sets?: string;
  /** The value is never shown: always, or when it holds this pattern. */
  readonly secret?: true | RegExp;
  /** A `password` lookup whose file is missing leaves it unset, as kubekeel can make the value itself. */
  readonly generated?: true;
  /** For a switch that another setting can leave with no effect: why, for the warning. */
  readonly idleWhen?: string;
  readonly doc: string;
}

export type Setting = Row & Placement;

/** Rows that share a placement, unless they name their own. */
export function rows<const Rows extends Readonly<Record<string, Row>>>(
  placement: Placement,
  table: Rows,
): { readonly [Name in keyof Rows]: Rows[Name] & Placement } {
  const placed = Object.entries(table).map(([name, row]) => [name, { ...placement, ...row }]);
  return Object.fromEntries(placed);
}
