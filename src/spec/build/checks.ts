import type { SettingsReader } from "../reader.ts";
import type { SettingName } from "../settings/index.ts";

export interface Claim {
  readonly host: string;
  readonly value: string | undefined;
  /** The settings that the value follows from. */
  readonly from: readonly SettingName[];
}

/** Refuses a name or an address that two hosts claim. */
export function refuseDuplicates(read: SettingsReader, what: string, claims: readonly Claim[]): void {
  const holders = new Map<string, string>();
  for (const { host, value, from } of claims) {
    if (!value || !from.every((name) => read.isKnown(name, host))) continue;
    const holder = holders.get(value) ?? host;
    holders.set(value, holder);
    if (holder === host) continue;
    read.refuse(from, {
      code: "host-duplicate",
      host,
      cause: `the ${what} ${value} is also that of ${holder}`,
      fix: `give each host its own ${from[0]}`,
    });
  }
}

/** Refuses a switch that is on while a setting that it needs is unset. */
export function need(read: SettingsReader, feature: SettingName, needed: readonly SettingName[]): void {
  for (const name of needed.filter((each) => read.get(each) === undefined)) {
    read.refuse([feature, name], { cause: `${feature} is on, but ${name} is not set`, fix: `set ${name}` });
  }
}
