import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { defaultCacheDir } from "../artifacts/cache-dir.ts";
import { KubekeelError } from "../errors.ts";
import type { Environment } from "./commands.ts";
import { type LabHost, labHost, maxHosts } from "./layout.ts";

export type Role = "etcd" | "control-plane" | "worker";

export interface Member extends LabHost {
  readonly roles: readonly Role[];
}

export interface Counts {
  readonly controlPlanes?: number;
  readonly workers?: number;
  readonly etcdHosts?: number;
}

export const defaultKubernetesVersion = "1.34.3";

/** The name goes into those of namespaces, cgroups and units. */
export function checkedName(name = "default"): string {
  if (/^[a-z0-9][a-z0-9-]{0,39}$/.test(name)) return name;
  throw usage(`${JSON.stringify(name)} cannot name a lab`, "use up to 40 lower-case letters, digits and inner dashes");
}

export function checkedDirectory(directory: string): string {
  const path = resolve(directory);
  // The path goes into SSH options and inventory values, where no quoting keeps these from being expanded.
  if (!/["\\%${\p{Cc}]/u.test(path)) return path;
  throw usage(
    `${JSON.stringify(path)} cannot hold a lab`,
    'choose a path without control characters and without any of " \\ % $ {',
  );
}

export function defaultDirectory(name: string, env: Environment): string {
  return join(env.XDG_STATE_HOME || join(env.HOME || homedir(), ".local", "state"), "kubekeel", "labs", name);
}

export function labCache(cacheDir: string | undefined, env: Environment): string {
  return resolve(cacheDir ?? defaultCacheDir(env), "lab");
}

export function checkedVersions(versions: readonly string[] = []): string[] {
  if (versions.length === 0) return [defaultKubernetesVersion];
  return [...new Set(versions.map(checkedVersion))];
}

function checkedVersion(version: string): string {
  if (/^v?1\.\d+\.\d+$/.test(version)) return version.replace("v", "");
  throw usage(`${JSON.stringify(version)} is no Kubernetes release`, `give one such as ${defaultKubernetesVersion}`);
}

/** Workers come last, so that more of them change no other host's role. */
export function assignRoles(counts: Counts): Member[] {
  const { etcdHosts = 0 } = counts;
  const { controlPlanes = etcdHosts > 0 && !counts.workers ? 0 : 3 } = counts;
  const { workers = controlPlanes > 0 ? 2 : 0 } = counts;

  for (const count of [etcdHosts, controlPlanes, workers]) {
    if (!Number.isInteger(count) || count < 0) throw usage(`${count} is no count of hosts`, "give a whole number");
  }
  if (workers > 0 && controlPlanes === 0) throw usage("workers need a control plane", "ask for a control-plane host");
  const total = etcdHosts + controlPlanes + workers;
  if (total === 0 || total > maxHosts) throw usage(`a lab cannot have ${total} hosts`, `ask for 1 to ${maxHosts}`);

  const roles = [
    ...Array<Role[]>(etcdHosts).fill(["etcd"]),
    ...Array<Role[]>(controlPlanes).fill(etcdHosts > 0 ? ["control-plane"] : ["etcd", "control-plane"]),
    ...Array<Role[]>(workers).fill(["worker"]),
  ];
  return roles.map((own, index) => ({ ...labHost(index + 1), roles: own }));
}

function usage(cause: string, fix: string): KubekeelError {
  return new KubekeelError({ code: "usage", cause, fix });
}
