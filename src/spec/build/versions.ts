import {
  checkVersions,
  chooseVersions,
  isAtLeast,
  isLegacyEtcd,
  settingOf,
  type Versions,
} from "../../artifacts/versions.ts";
import type { Variables } from "../../inventory/types.ts";
import type { SettingsReader } from "../reader.ts";
import { versions as versionSettings } from "../settings/downloads.ts";
import type { SettingName } from "../settings/index.ts";
import type { Context } from "./context.ts";

function componentsOf(read: SettingsReader, kubernetes: boolean): (keyof Versions)[] {
  if (kubernetes) return Object.keys(settingOf) as (keyof Versions)[];
  const types = read.source.audiences.members.map((host) => read.get("etcd_deployment_type", host));
  return types.includes("containerd") ? ["etcd", "containerd", "runc"] : ["etcd"];
}

export function readVersions(read: SettingsReader, kubernetes: boolean): Versions {
  const components = componentsOf(read, kubernetes);
  const asked = components.map((component) => [component, read.get(settingOf[component])]);
  const versions = chooseVersions(Object.fromEntries(asked));

  for (const { component, problem } of checkVersions(versions, { kubernetes: components.length > 1 })) {
    if (!components.includes(component)) continue;
    const mayBeAdopted = read.source.awaitsFacts || Boolean(read.source.inherited?.size);
    if (component === "etcd" && mayBeAdopted && isLegacyEtcd(versions.etcd)) continue;
    const name = settingOf[component];
    const alone = checkVersions({ ...versions, kubernetes: "1.0.0" }, { kubernetes: true });
    const needsKubernetesVersion = !alone.some((other) => other.component === component);
    if (needsKubernetesVersion && !(kubernetes && knowsKubernetesVersion(read))) continue;
    const fix = read.reading(name) ? problem.fix : `set ${name}: ${problem.fix}`;
    read.refuse([name], { ...problem, fix });
  }
  return versions;
}

/** Before the hosts' records are seen, an unset version may yet turn out to be an older one. */
function knowsKubernetesVersion(read: SettingsReader): boolean {
  return read.isKnown("kube_version") && (!read.source.awaitsFacts || read.reading("kube_version") !== undefined);
}

/** Every version that the cluster uses, by its setting's name. */
export function versionsInUse(read: SettingsReader, versions: Versions, kubernetes: boolean): Variables {
  const addons = [...read.columns.keys()]
    .filter((name) => name in versionSettings)
    .map((name) => [name, read.get(name)] as const);
  const core = componentsOf(read, kubernetes).map((component) => [settingOf[component], versions[component]] as const);
  return Object.fromEntries([...addons, ...core]) as Variables;
}

/** Refuses a setting that the cluster's Kubernetes is too old for. */
export function needKubernetes({ read, versions }: Context, minor: string, name: SettingName, what: string): void {
  if (isAtLeast(versions.kubernetes, minor)) return;
  read.refuse([name, "kube_version"], {
    code: "setting-unsupported",
    cause: `${what} needs Kubernetes ${minor}, not ${versions.kubernetes}`,
    fix: `change ${name}, or raise kube_version`,
  });
}
