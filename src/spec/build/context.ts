import type { Versions } from "../../artifacts/versions.ts";
import type { Variables } from "../../inventory/types.ts";
import type { Layout } from "../dialects/layout.ts";
import type { SettingsReader } from "../reader.ts";

/** Both are undefined while they wait for the host's facts. */
export interface Addresses {
  readonly address: string | undefined;
  readonly accessAddress: string | undefined;
}

/** What every part of the spec is built from. */
export interface Context {
  readonly read: SettingsReader;
  readonly layout: Layout;
  readonly versions: Versions;
  readonly facts: ReadonlyMap<string, Variables>;
  /** For every host of the cluster. */
  readonly addresses: ReadonlyMap<string, Addresses>;
}
