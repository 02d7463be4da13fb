import { minorOf } from "../artifacts/upgrade-paths.ts";
import { containerdTraits, type Versions } from "../artifacts/versions.ts";
import type { ObservedHost } from "../engine/observed-host.ts";
import { architectureOf, installStepId, planInstall, systemStepId } from "../engine/program-review.ts";
import { findUpgrades, type ProgramUpgrade, planStaging, stagingStepId } from "../engine/program-upgrade.ts";
import { idsOf, stepId } from "../engine/step.ts";
import { presentVersion } from "../host/programs.ts";
import { isRunning } from "../host/state.ts";
import { containerNamespace } from "./container.ts";
import { foundSetup } from "./found-setup.ts";
import { programDirOf } from "./layout.ts";
import { unitFile } from "./member-files.ts";
import type { EtcdStep } from "./plan.ts";
import { imageStepId, v2CheckStepId } from "./step-ids.ts";
import { hasStore } from "./store.ts";

/**
 * etcd's programs and image on one host, around the steps of its members. A host's members share the programs, so in an
 * upgrade each is pointed at the staged version in its own turn, and that takes the usual place only after the last.
 */
export function planPrograms(host: ObservedHost, versions: Versions, steps: readonly EtcdStep[]): readonly EtcdStep[] {
  const programs = (version: string) => {
    const archiveFolder = `etcd-v${version}-linux-${architectureOf(host)}`;
    return [{ program: "etcd", folder: programDirOf(host.layout), archiveFolder }] as const;
  };
  const upgrades = findUpgrades(host, programs(versions.etcd), versions);
  const present = upgrades[0]?.from ?? versions.etcd;
  const own = steps.filter((step) => step.host === host.name);
  return [
    ...planInstall(host, "etcd", programs(present), { ...versions, etcd: present }),
    ...planStaging(host.name, "etcd", upgrades),
    ...planV2Check(host, versions.etcd),
    ...(own.some(startsUnit) ? planImage(host, versions) : []),
    ...upgrades.map((upgrade) => planActivation(host, upgrade, idsOf(own))),
  ];
}

function startsUnit({ actions }: EtcdStep): boolean {
  return actions.some(({ type }) => type === "start-unit" || type === "restart-unit");
}

/** Before every start, since others prune images, and that shows only when the member needs it again. */
function planImage(observed: ObservedHost, versions: Versions): readonly EtcdStep[] {
  const { name: host, spec } = observed;
  if (!spec.etcdContainer) return [];
  const { image } = spec.etcdContainer;
  const isPod = spec.etcdContainer.runtime === "kubeadm";
  const runtime = spec.etcdContainer.runtime === "kubeadm" ? "containerd" : spec.etcdContainer.runtime;
  // A containerd that runs is upgraded only after the members have had their turns.
  const running = isRunning(observed, "containerd") ? presentVersion(observed, "containerd") : undefined;
  const { pullsInDaemon } = containerdTraits(running ?? versions.containerd);
  const { node, members } = observed.layout;
  const place = {
    runtime,
    architecture: architectureOf(observed),
    namespace: isPod ? undefined : containerNamespace,
    binDir: (isPod && (node ?? members[0]?.inherited?.pod)?.runtimeDir) || spec.binDir,
    pullsInDaemon,
  };
  const daemon = (["start-unit", "await-unit"] as const).map((type) => ({ type, unit: runtime }));
  const ofContainerd = ["install", "start", "update"].map((verb) => stepId(`${verb}-containerd`, host));
  return [
    {
      id: imageStepId(host),
      host,
      service: "etcd",
      summary: `fetch ${image} for ${runtime}`,
      reason: "unless it is there",
      impact: "none",
      needs: [systemStepId(host), ...(runtime === "containerd" ? ofContainerd : [])],
      actions: [
        ...(runtime === "docker" ? daemon : []),
        { type: "deliver-image", delivery: { ...place, image, proxy: spec.proxyEnvironment, mayBeThere: true } },
      ],
    },
  ];
}

/** With the etcdutl of 3.5, which is still in place. */
function planV2Check(host: ObservedHost, version: string): readonly EtcdStep[] {
  const { members } = host.layout;
  const binDir = programDirOf(host.layout);
  const actions = members.flatMap((member) => {
    const found = foundSetup(host, member);
    const leavesV2 = hasStore(host, member) && minorOf(found.version ?? version) === 5 && minorOf(version) === 6;
    return leavesV2 ? [{ type: "check-v2-store", unit: member.unit, binDir, dataDir: found.dataDir } as const] : [];
  });
  if (actions.length === 0) return [];
  return [
    {
      id: v2CheckStepId(host.name),
      host: host.name,
      service: "etcd",
      summary: "check that etcd holds no v2 data",
      reason: "3.6 would not start with it",
      impact: "none",
      needs: [installStepId("etcd", host.name)],
      actions,
    },
  ];
}

/** The staged files stay, as links to the same programs: a unit may name them for a moment more. */
function planActivation(host: ObservedHost, { installation }: ProgramUpgrade, turns: readonly string[]): EtcdStep {
  const { members } = host.layout;
  const binDir = programDirOf(host.layout);
  const onHost = host.spec.etcdContainer ? [] : members;
  return {
    id: stepId("activate-etcd", host.name),
    host: host.name,
    service: "etcd",
    summary: `put etcd ${installation.version} in ${binDir}`,
    reason: "the host's members run it by then",
    impact: "none",
    needs: [stagingStepId("etcd", host.name), ...turns],
    actions: [
      { type: "activate-program", installation, keep: installation.version },
      ...onHost.flatMap((member) => [
        { type: "write-files", files: [unitFile(member, { folder: binDir })] } as const,
        // For its reload of the unit.
        { type: "enable-unit", unit: member.unit } as const,
      ]),
    ],
  };
}
