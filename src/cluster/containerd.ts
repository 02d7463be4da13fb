import type { Versions } from "../artifacts/versions.ts";
import type { HostAction } from "../engine/host-actions.ts";
import type { ObservedHost } from "../engine/observed-host.ts";
import { installStepId, planInstall, systemStepId } from "../engine/program-review.ts";
import { activation, describeUpgrades, findUpgrades, planStaging, stagingStepId } from "../engine/program-upgrade.ts";
import { type Step, stepId } from "../engine/step.ts";
import { reviewUnit, settling } from "../engine/unit-review.ts";
import { reviewFiles } from "../engine/wanted-files.ts";
import { containerdFiles, containerdPrograms, formerRegistryFiles } from "../kubernetes/containerd.ts";
import type { ContainerdSpec } from "../spec/cluster.ts";

const unit = "containerd";

/** containerd on a host that has it for etcd alone. The members run on while it restarts. */
export function planContainerd(hosts: readonly ObservedHost[], versions: Versions): readonly Step<HostAction>[] {
  return hosts.flatMap((host) => {
    const containerd = host.spec.etcdContainer?.containerd;
    return containerd ? planOnHost(host, containerd, versions) : [];
  });
}

function planOnHost(
  observed: ObservedHost,
  containerd: ContainerdSpec,
  versions: Versions,
): readonly Step<HostAction>[] {
  const host = observed.name;
  const programs = containerdPrograms(observed.layout.binDir);
  const upgrades = findUpgrades(observed, programs, versions);
  const present = Object.fromEntries(upgrades.map(({ installation, from }) => [installation.name, from]));
  const supplies = [
    ...planInstall(observed, unit, programs, { ...versions, ...present }),
    ...planStaging(host, unit, upgrades),
  ];

  const wanted = containerdFiles({ containerd, observed }, versions.containerd);
  const files = reviewFiles(observed, wanted, formerRegistryFiles({ containerd }, observed.facts.ownFiles));
  const review = reviewUnit(observed, unit, files, [], describeUpgrades(upgrades));
  if (!review) return supplies;
  const { need, reason, changes, prepare, act } = review;
  return [
    ...supplies,
    {
      id: stepId(`${need}-${unit}`, host),
      host,
      service: unit,
      summary: `${need} ${unit}`,
      reason,
      impact: need === "restart" ? "restart" : "none",
      changes,
      needs: [systemStepId(host), installStepId(unit, host), stagingStepId(unit, host)],
      actions: [
        ...activation(upgrades, [unit]),
        ...prepare,
        ...act,
        ...(need === "update" ? [] : settling<never>(unit)),
      ],
    },
  ];
}
