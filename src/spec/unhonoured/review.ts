import type { Problem } from "../../errors.ts";
import type { Value } from "../../inventory/types.ts";
import { union } from "../dialects/layout.ts";
import { waiver } from "../findings.ts";
import { anything } from "../kinds.ts";
import type { SettingsReader } from "../reader.ts";
import { hasTemplate, type Reading, readOnHosts } from "../readings.ts";
import { backup } from "../settings/backup.ts";
import { connection } from "../settings/connection.ts";
import { images, versions } from "../settings/downloads.ts";
import { namesIn, type SettingName, settings, spellingsOf } from "../settings/index.ts";
import { k3s } from "../settings/k3s.ts";
import type { Setup } from "../setup.ts";
import { referredToBy } from "../survey.ts";
import { addons, clusterFamilies, derived, inert, pluginFamilies, unbuiltFamilies, usualValues } from "./defaults.ts";
import { k3sAddons, k3sLimits, k3sUsualValues } from "./k3s.ts";
import { lacksOf } from "./lacks.ts";
import { type Limit, limits } from "./refused.ts";
import { meantName } from "./spelling.ts";
import { isUsual, type Usual } from "./usual.ts";

export interface Review {
  readonly ignored: readonly string[];
  readonly lacks: readonly string[];
  readonly refusals: readonly Problem[];
  readonly warnings: readonly Problem[];
}

const settingOf = new Map(namesIn(settings).flatMap((name) => spellingsOf(name).map((each) => [each, name] as const)));

/** What a distribution's dialects know beyond the honoured settings. */
interface Vocabulary {
  readonly limitOf: ReadonlyMap<string, Limit>;
  readonly usualOf: ReadonlyMap<string, Usual>;
  readonly addons: Readonly<Record<string, string>>;
  /** Names that are meant for the cluster, though they are unknown. */
  readonly families: RegExp;
}

const byVariable = (all: readonly Limit[]): Map<string, Limit> =>
  new Map(all.flatMap((limit) => Object.keys(limit.harmless).map((name) => [name, limit] as const)));

const ofKubespray: Vocabulary = {
  limitOf: byVariable(limits),
  usualOf: new Map([
    ...[...derived, ...Object.keys(addons)].map((name) => [name, []] as [string, Usual]),
    ...Object.entries(usualValues),
  ]),
  addons,
  families: clusterFamilies,
};

const ofK3s: Vocabulary = {
  limitOf: byVariable([...limits.filter(({ forEtcd }) => forEtcd), ...k3sLimits]),
  usualOf: new Map(Object.entries(k3sUsualValues)),
  addons: k3sAddons,
  families: /^(k3s|kubekeel)_/,
};

function vocabularyOf({ layout }: Setup): Vocabulary {
  return layout.distribution === "k3s" ? ofK3s : ofKubespray;
}

const audienceNames = { all: "hosts", members: "etcd members", "control-plane": "control-plane hosts", nodes: "nodes" };

/** Accounts for every variable that the readers did not take. */
export function review(setup: Setup, read: SettingsReader, logins: SettingsReader): Review {
  const { survey, variablesOf, waived } = setup;
  const { limitOf, usualOf, families } = vocabularyOf(setup);
  const honoured = new Set<string>();
  for (const { readings } of [...read.columns.values(), ...logins.columns.values()]) {
    for (const { variable } of readings.values()) honoured.add(variable);
  }
  // It says where a saved key is looked for.
  if (read.columns.has("kube_encrypt_token")) honoured.add("credentials_dir");
  if (setup.layout.dialect === "k3s-ansible") honoured.add("server_group").add("agent_group");
  // The user's own helpers take effect through the templates that name them.
  const helpers = referredToBy(honoured, survey, variablesOf);
  const referred = referredToBy(survey.keys(), survey, variablesOf);

  const ignored: string[] = [];
  const refusals: Problem[] = [];
  const warnings: Problem[] = [];
  for (const variable of union([...survey.keys()]).filter((each) => !honoured.has(each))) {
    const name = settingOf.get(variable);
    const limit = limitOf.get(variable);
    const isToolsOwn =
      (name !== undefined && !isKubeadms(setup, read, name)) || limit !== undefined || usualOf.has(variable);
    if (!isToolsOwn && helpers.has(variable)) continue;
    if (name !== undefined && !waived.has(variable) && isLeftEmpty(variable, name, [read, logins])) continue;
    if (name !== undefined && !waived.has(variable) && picksUnusedPart(setup, read, name)) continue;

    ignored.push(variable);
    const isUnusedHelper = !isToolsOwn && referred.has(variable) && !families.test(variable);
    if (waived.has(variable) || isUnusedHelper) continue;

    const refusal = limit && bearsOn(setup, read, variable, limit) ? judgeLimit(read, variable, limit) : undefined;
    if (refusal) refusals.push(refusal);
    else if (name !== undefined) warnings.push(...judgeUnread(setup, read, variable, name));
    else if (!limit || usualOf.has(variable)) warnings.push(...judgeUnknown(setup, read, variable));
  }
  return { ignored, lacks: lacksOf(setup), refusals, warnings };
}

/** In an inventory of k3s, such a name is most often the user's own. */
function isKubeadms({ layout }: Setup, read: SettingsReader, name: SettingName): boolean {
  return layout.distribution === "k3s" && !(name in k3s || name in connection || read.columns.has(name));
}

/** Whether the setting was read, and this variable, being empty, asked for nothing. */
function isLeftEmpty(variable: string, name: SettingName, readers: readonly SettingsReader[]): boolean {
  return readers.some(({ columns, source }) => {
    const column = columns.get(name);
    return column?.readings.size === 0 && column.users.some((host) => source.variablesOf(host).origin(variable));
  });
}

/** The release or image of a part that this cluster does without, such as the other balancer, asks for nothing. */
function picksUnusedPart({ layout }: Setup, read: SettingsReader, name: SettingName): boolean {
  return layout.distribution === "kubernetes" && (name in versions || name in images) && !read.columns.has(name);
}

/** False for a variable of a part that this cluster does not have. */
function bearsOn({ layout }: Setup, read: SettingsReader, variable: string, limit?: Limit): boolean {
  if (variable.startsWith("ansible_") || variable.startsWith("kubekeel_")) return true;
  if (layout.distribution === "k3s") return !limit?.forEtcd || layout.ownEtcd === true;
  const plugin = Object.entries(pluginFamilies).find(([, family]) => family.test(variable))?.[0];
  if (layout.distribution === "etcd") return plugin === undefined && (limit?.forEtcd ?? variable.startsWith("etcd_"));
  return plugin === undefined || plugin === read.get("kube_network_plugin");
}

function judgeLimit(read: SettingsReader, variable: string, limit: Limit): Problem | undefined {
  const { variablesOf, audiences } = read.source;
  const hosts = limit.forEtcd ? audiences.all : audiences.nodes;
  for (const [host, { value, origin, problem }] of readOnHosts([variable], { kind: anything }, hosts, variablesOf)) {
    if (problem?.code === "template-needs-facts" && read.lacksFacts(host)) continue;
    if (!problem && isUsual(value as Value, limit.harmless[variable] ?? [])) continue;
    if (!problem && limit.mayRepeat && value === read.get(limit.mayRepeat, host)) continue;
    return {
      code: "setting-unsupported",
      at: origin,
      cause: `${variable} cannot be honoured: kubekeel ${limit.why}`,
      fix: `remove it, or ${waiver(variable)} to go on without it`,
    };
  }
  return undefined;
}

/** A setting that kubekeel honours, but did not take from this variable. */
function judgeUnread(setup: Setup, read: SettingsReader, variable: string, name: SettingName): Problem[] {
  const { kind, usedBy, idleWhen } = settings[name];
  const given = (): Reading[] => [
    ...readOnHosts([variable], { kind }, setup.survey.get(variable) ?? [], read.source.variablesOf).values(),
  ];

  const column = read.columns.get(name);
  if (isKubeadms(setup, read, name)) {
    const at = setup.variablesOf(setup.survey.get(variable)?.[0] ?? "").origin(variable);
    const fix = `use k3s's own option, or ${waiver(variable)} to silence this`;
    return [{ code: "setting-ignored", at, cause: `${variable} has no effect on this k3s cluster`, fix }];
  }
  if (!column) {
    // It belongs to a feature that is off.
    const isWorthSaying = idleWhen !== undefined && bearsOn(setup, read, variable);
    const switchedOn = isWorthSaying && given().find(({ value }) => value === true);
    if (!switchedOn) return [];
    const cause = `${variable} has no effect, since ${idleWhen}`;
    return [{ code: "setting-ignored", at: switchedOn.origin, cause, fix: "change one of the two" }];
  }

  const inForce = [...column.readings.values()][0];
  const taken = JSON.stringify(inForce?.value ?? column.parsedDefault);
  const differing = given().find(({ value, problem }) => problem || JSON.stringify(value) !== taken);
  if (!differing) return [];

  const why = inForce
    ? { cause: `${variable} is ignored, since ${inForce.variable} is set too`, fix: "remove one of them" }
    : {
        cause: `${variable} has no effect: it is set for none of the ${audienceNames[usedBy]}, which use it`,
        fix: "move it to group_vars/all",
      };
  return [{ code: "setting-ignored", at: differing.origin, ...why }];
}

function judgeUnknown(setup: Setup, read: SettingsReader, variable: string): Problem[] {
  const { usualOf, families, addons } = vocabularyOf(setup);
  const usual = usualOf.get(variable);
  const meant = usual ? undefined : meantName(variable, knownNames(setup));
  if (meant !== undefined) {
    const [host = ""] = setup.survey.get(variable) ?? [];
    const at = setup.variablesOf(host).origin(variable);
    return [{ code: "setting-misspelt", at, cause: `${variable} is no known setting`, fix: `did you mean ${meant}?` }];
  }

  const isMeantForCluster = usual !== undefined || (families.test(variable) && !unbuiltFamilies.test(variable));
  const change = isMeantForCluster && bearsOn(setup, read, variable) && findChange(setup, read, variable, usual ?? []);
  if (!change) return [];
  const consequence = Object.hasOwn(addons, variable) ? `, so the cluster will lack ${addons[variable]}` : "";
  return [
    {
      code: "setting-ignored",
      at: change.origin,
      cause: `${variable} is not honoured${consequence}`,
      fix: `remove it, or ${waiver(variable)} to silence this`,
    },
  ];
}

function findChange(setup: Setup, read: SettingsReader, variable: string, usual: Usual): Reading | undefined {
  const { variablesOf } = read.source;
  // Rendering these is needless, and some would look up a password.
  const isDerived = (host: string): boolean =>
    derived.has(variable) && hasTemplate(JSON.stringify(variablesOf(host).raw(variable)));
  const hosts = usual === inert ? [] : (setup.survey.get(variable) ?? []).filter((host) => !isDerived(host));
  const readings = readOnHosts([variable], { kind: anything }, hosts, variablesOf);
  return [...readings.values()].find(({ value, problem }) => problem || !isUsual(value as Value, usual));
}

function knownNames(setup: Setup): string[] {
  const spellings = (isWanted: (name: SettingName) => boolean): string[] =>
    namesIn(settings).filter(isWanted).flatMap(spellingsOf);
  if (setup.layout.distribution === "k3s")
    return spellings((name) => name in k3s || name in connection || name in backup);
  return [...spellings((name) => !(name in k3s)), ...ofKubespray.limitOf.keys()];
}
