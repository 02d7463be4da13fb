import { checkRuntimePath } from "../../artifacts/upgrade-paths.ts";
import { isOwed, type ObservedHost } from "../../engine/observed-host.ts";
import { findUpgrades } from "../../engine/program-upgrade.ts";
import { containerdPrograms } from "../../kubernetes/containerd.ts";
import { paths } from "../../kubernetes/layout.ts";
import type { ClusterSpec, ContainerdSpec } from "../../spec/cluster.ts";
import type { Finding } from "./finding.ts";
import { checkRuntime } from "./node.ts";
import { isNew } from "./ports.ts";

/** Whether the hosts can run their members in containers. A node's containerd is checked with the node. */
export function checkContainers({ versions }: ClusterSpec, hosts: readonly ObservedHost[]): readonly Finding[] {
  const upgrades = hosts
    .filter(({ spec }) => spec.etcdContainer?.containerd)
    .flatMap((host) =>
      findUpgrades(host, containerdPrograms(host.layout.binDir), versions).map(({ from, installation }) => ({
        host: host.name,
        program: installation.name,
        from,
        to: installation.version,
        isUnproven: isOwed(host, "containerd"),
      })),
    );
  const findings = hosts.flatMap((observed) => {
    const containerd = observed.spec.etcdContainer?.containerd;
    const ofContainerd = containerd
      ? [...checkRuntime({ observed, containerd }), ...checkPlaces(observed, containerd)]
      : [];
    return [...checkEngine(observed), ...ofContainerd].map((finding) => ({ ...finding, host: observed.name }));
  });
  return [...findings, ...checkRuntimePath(upgrades)];
}

/**
 * docker's packages differ too much between systems to choose one. Debian's podman brings a CNI configuration, which a new
 * node would take for the cluster's: only if it is there beforehand can that be found.
 */
function checkEngine(host: ObservedHost): readonly Finding[] {
  const runtime = host.spec.etcdContainer?.runtime ?? "containerd";
  const isNewNode = host.layout.node !== undefined && isNew(host, "kubelet");
  const mustBeThere = runtime === "docker" || (runtime === "podman" && isNewNode);
  if (!mustBeThere || host.facts.commands.has(runtime)) return [];
  const cause = `etcd is to run in ${runtime}, which is not installed`;
  return [{ code: "host-unsupported", cause, fix: "install it, or set etcd_deployment_type to containerd" }];
}

/** In other directories containerd would know nothing of the containers that it has started. */
function checkPlaces(host: ObservedHost, { rootDir, stateDir }: ContainerdSpec): readonly Finding[] {
  if (isNew(host, "containerd")) return [];
  const configuration = host.files.get(paths.containerdConfig) ?? "";
  const places = [
    ["root", "containerd_storage_dir", rootDir],
    ["state", "containerd_state_dir", stateDir],
  ];
  return places.flatMap(([key, setting, wanted]): readonly Finding[] => {
    const has = new RegExp(`^${key} = "(.*)"$`, "m").exec(configuration)?.[1];
    if (!has || has === wanted) return [];
    const cause = `the inventory changes ${setting} from ${has} to ${wanted}, which kubekeel cannot do to a live cluster`;
    return [{ code: "change-unsupported", cause, fix: `have the inventory say ${has}` }];
  });
}
