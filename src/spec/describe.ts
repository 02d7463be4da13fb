import type { Value } from "../inventory/types.ts";
import { credentialsIn } from "./credentials.ts";
import type { SettingDescription } from "./description.ts";
import type { Column, SettingsReader } from "./reader.ts";
import type { Reading } from "./readings.ts";
import { namesIn, type SettingName, settings } from "./settings/index.ts";

/** The settings that the readers were asked for, in the tables' order. `chosen` has the defaults that are no constant. */
export function describeSettings(
  readers: readonly SettingsReader[],
  chosen: Readonly<Record<string, Value>>,
): SettingDescription[] {
  const columns = new Map(readers.flatMap((read) => [...read.columns]));
  return namesIn(settings).flatMap((name) => {
    const column = columns.get(name);
    return column ? describeColumn(name, column, column.default ?? chosen[name]) : [];
  });
}

function describeColumn(name: SettingName, column: Column, fallback: Value | undefined): SettingDescription[] {
  const { scope, usedBy } = settings[name];
  const othersGoAlong = scope === "cluster" && usedBy === "all" && column.readings.size > 0;
  const users = othersGoAlong ? [...column.readings.keys()] : column.users;

  const hostsByReading = new Map<Reading | undefined, string[]>();
  for (const host of users) {
    const reading = column.readings.get(host);
    const hosts = hostsByReading.get(reading) ?? [];
    hosts.push(host);
    hostsByReading.set(reading, hosts);
  }
  if (fallback === undefined) hostsByReading.delete(undefined);

  // A template has a reading for each host, though most often one value.
  const rows = new Map<string, { row: SettingDescription; hosts: string[] }>();
  for (const [reading, hosts] of hostsByReading) {
    const row = reading ? describeReading(reading) : { name, value: fallback };
    const key = JSON.stringify(row);
    const entry = rows.get(key) ?? { row, hosts: [] };
    for (const host of hosts) entry.hosts.push(host);
    rows.set(key, entry);
  }
  return [...rows.values()].map(({ row, hosts }) =>
    hosts.length === users.length ? row : { ...row, hosts: hosts.sort() },
  );
}

function describeReading({ variable: name, origin, secret, value, problem }: Reading): SettingDescription {
  if (problem) return { name, withheld: problem.code === "template-needs-facts" ? "needs-facts" : "invalid", origin };
  return secret ? { name, withheld: "secret", origin } : { name, value: value as Value, origin };
}

/** The passwords and keys among what was read, whether or not they came from a vault. */
export function secretsOf(read: SettingsReader): string[] {
  return [...read.columns].flatMap(([name, { readings }]) => {
    const values = [...new Set(readings.values())].filter(({ secret }) => secret).map(({ value }) => value);
    if (settings[name].secret === true) return values.filter((value) => typeof value === "string");
    return credentialsIn(values as Value[]);
  });
}
