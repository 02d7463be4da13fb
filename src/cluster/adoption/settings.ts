import { isDeepStrictEqual } from "node:util";
import { cannotAdopt, type Legacy } from "../../engine/legacy.ts";
import type { Problem } from "../../errors.ts";
import type { Value, Variables } from "../../inventory/types.ts";
import { tally } from "../../pki/election.ts";
import { show } from "../../spec/readings.ts";
import { type SettingName, settings } from "../../spec/settings/index.ts";

export interface RunningSettings {
  /** What most hosts run with, which is the default from now on, for new hosts too. */
  readonly common: Variables;
  /** By host: all that it runs with, and the cluster's settings. */
  readonly running: ReadonlyMap<string, Variables>;
  /** By host: where it differs from `common`. */
  readonly deviations: ReadonlyMap<string, Variables>;
  readonly obstacles: readonly Problem[];
}

/** They say how the next certificate is issued, so the hosts need not agree on them. */
const onlyForNewFiles: readonly SettingName[] = ["certificates_duration", "etcd_cert_alt_names"];

/** Sorts what the hosts run with into what they share and what each has for itself. Pure. */
export function sortSettings(legacies: ReadonlyMap<string, Pick<Legacy, "settings" | "ownSettings">>): RunningSettings {
  const all = [...legacies];
  const names = [...new Set(all.flatMap(([, legacy]) => Object.keys(legacy.settings)))] as SettingName[];
  const common: Record<string, Value> = {};
  const ofCluster: Record<string, Value> = {};
  const obstacles: Problem[] = [];
  for (const name of names) {
    const votes = all.flatMap(([host, { settings: own }]) =>
      own[name] === undefined ? [] : [{ host, value: JSON.stringify(own[name]) }],
    );
    const camps = tally(votes).map(({ hosts: [host = ""], value }) => ({ host, value: JSON.parse(value) as Value }));
    obstacles.push(...camps.flatMap(({ host, value }) => checkValue(host, name, value)));
    const [first, second] = camps;
    if (!first || all.some(([, { ownSettings }]) => ownSettings?.includes(name))) continue;
    if (first.value !== null) common[name] = first.value;
    if (settings[name].scope === "host") continue;
    ofCluster[name] = first.value;
    if (!second || onlyForNewFiles.includes(name)) continue;
    const cause = `${name} is ${quote(name, second.value)} here and ${quote(name, first.value)} on ${first.host}, and holds for the whole cluster`;
    obstacles.push(cannotAdopt(second.host, cause, "make them agree, with the tool that built the cluster"));
  }
  const deviating = ([name, value]: [string, Value]): boolean =>
    !(name in ofCluster) && !isDeepStrictEqual(value, common[name] ?? null);
  return {
    common,
    running: new Map(all.map(([host, legacy]) => [host, { ...legacy.settings, ...ofCluster }])),
    deviations: new Map(
      all.map(([host, legacy]) => [host, Object.fromEntries(Object.entries(legacy.settings).filter(deviating))]),
    ),
    obstacles,
  };
}

function checkValue(host: string, name: SettingName, value: Value): readonly Problem[] {
  const { kind } = settings[name];
  try {
    if (value !== null) kind.parse(value);
    return [];
  } catch {
    return [cannotAdopt(host, `it runs with ${quote(name, value)} for ${name}, and kubekeel needs ${kind.label}`)];
  }
}

function quote(name: SettingName, value: Value): string {
  return settings[name].secret ? "a secret" : show(value ?? undefined);
}
