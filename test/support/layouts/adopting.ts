import { expect } from "vitest";
import { adopt } from "../../../src/index.ts";
import { explained } from "../backups.ts";
import { converged, fileStamps, inventoryOf, type Options, onEach, touched } from "../cluster.ts";
import type { TestLab } from "../lab.ts";

/** An inventory of hosts, groups and logins, and no setting. */
export function bare(lab: TestLab, options: Options, variables: object = {}): Options {
  const unset = ["etcd_heartbeat_interval", "etcd_election_timeout", ...Object.keys(lab.settings)];
  return { ...options, extraVars: [{ ...Object.fromEntries(unset.map((name) => [name, null])), ...variables }] };
}

/** Beside `variables`, it says only what a new host needs to be served by the mirror. */
export async function inventoryForNodes(
  lab: TestLab,
  groups: Record<string, readonly string[]>,
  variables: object = {},
): Promise<Options> {
  const names = [
    "containerd_version",
    "runc_version",
    "cni_version",
    "pod_infra_version",
    "containerd_extra_runtime_args",
    "kubeadm_ignore_preflight_errors",
  ];
  const needed = Object.fromEntries(names.map((name) => [name, lab.settings[name]]));
  return bare(lab, await inventoryOf(lab, groups), { ...needed, ...variables });
}

/** Adopts, and expects the same processes, no file that was there changed, and nothing left to do. */
export async function adoptQuietly(
  lab: TestLab,
  hosts: readonly string[],
  options: Options,
  run = () => explained(adopt(options)),
) {
  const processes = () => onEach(lab, hosts, "pgrep -x 'etcd|kubelet|kube-apiserver' || true");
  const [files, before] = [await fileStamps(lab, hosts), await processes()];
  await run();
  await converged(options);
  expect(touched(files, await fileStamps(lab, hosts)).filter((file) => file in files)).toEqual([]);
  expect(await processes()).toEqual(before);
  expect((await adopt(options)).done).toBe(0);
}

/** What each host's main member runs with. */
export function variableOn(lab: TestLab, hosts: readonly string[], name: string): Promise<string[]> {
  const script = `for pid in $(pgrep -x etcd); do
  grep -qz '^ETCD_NAME=.*-events$' /proc/$pid/environ || tr '\\0' '\\n' </proc/$pid/environ | sed -n 's/^${name}=//p'
done | sort -u`;
  return onEach(lab, hosts, script);
}
