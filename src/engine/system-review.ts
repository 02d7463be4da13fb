import { isRunning, type Questions } from "../host/state.ts";
import { hostsFile, hostsLineTag, type KernelSettings, missingPackages, sysctlPath } from "../host/system.ts";
import { managedNotice } from "../host/unit-file.ts";
import type { Strings } from "../spec/cluster.ts";
import type { HostAction } from "./host-actions.ts";
import type { ObservedHost } from "./observed-host.ts";
import { systemStepId } from "./program-review.ts";
import type { Step } from "./step.ts";
import { whyRestart } from "./unit-review.ts";
import { describeChanges, reviewFiles, type WantedFile } from "./wanted-files.ts";

export interface SystemNeeds {
  readonly commands: readonly string[];
  readonly kernel?: KernelSettings;
  /** The user's own. The kernel may print them back in another form, so they are set when their file changes. */
  readonly extraSysctls?: Strings;
  readonly hostsEntry?: string;
  /** Patterns of the interfaces that NetworkManager must leave alone. */
  readonly unmanagedLinks?: readonly string[];
}

export const sysctlsPath = "/etc/sysctl.d/99-kubekeel.conf";
const modulesPath = "/etc/modules-load.d/kubekeel.conf";
const networkManager = "NetworkManager";
const networkManagerPath = "/etc/NetworkManager/conf.d/kubekeel.conf";
const swapTargetPath = "/etc/systemd/system/swap.target";

export function systemQuestions({ kernel }: SystemNeeds): Questions {
  if (!kernel) return {};
  const files = [
    sysctlsPath,
    modulesPath,
    swapTargetPath,
    networkManagerPath,
    hostsFile,
    ...Object.keys(kernel.sysctls).map(sysctlPath),
  ];
  return { files, modules: kernel.modules, units: [networkManager] };
}

interface Task {
  readonly summary: string;
  readonly reason: string;
  readonly actions: readonly HostAction[];
  readonly changes?: Step<HostAction>["changes"];
}

export function planSystem(host: ObservedHost): readonly Step<HostAction>[] {
  const { needs } = host;
  const tasks = [packagesTask, kernelTask, networkManagerTask, hostsTask]
    .map((task) => task(host, needs))
    .filter((task) => !!task);
  if (tasks.length === 0) return [];
  return [
    {
      id: systemStepId(host.name),
      host: host.name,
      service: "system",
      summary: tasks.map(({ summary }) => summary).join("; "),
      reason: tasks.map(({ reason }) => reason).join("; "),
      impact: "none",
      changes: tasks.flatMap(({ changes }) => changes ?? []),
      actions: tasks.flatMap(({ actions }) => actions),
    },
  ];
}

function packagesTask({ facts, spec }: ObservedHost, { commands }: SystemNeeds): Task | undefined {
  const packages = missingPackages(facts, commands);
  if (packages.length === 0) return undefined;
  const actions = [{ type: "install-packages", packages, proxy: spec.proxyEnvironment } as const];
  return { summary: `install ${packages.join(", ")}`, reason: "packages are missing", actions };
}

function kernelTask(host: ObservedHost, { kernel, extraSysctls }: SystemNeeds): Task | undefined {
  if (!kernel) return undefined;
  const swapOff = kernel.swapOff && host.facts.swapOn;
  const settings = { ...kernel, sysctls: { ...kernel.sysctls, ...extraSysctls }, swapOff };
  const files = reviewFiles(host, kernelFiles({ ...settings, swapOff: kernel.swapOff }));
  const unloaded = kernel.modules.find((module) => host.modules.get(module) !== "loaded");
  const unset = Object.keys(kernel.sysctls).find(
    (name) => host.files.get(sysctlPath(name))?.trim() !== settings.sysctls[name],
  );
  const reason =
    whyRestart(host, "kernel", [files]) ??
    (describeChanges(files.changes) ||
      (unloaded && `${unloaded} is not loaded`) ||
      (unset && `${unset} is not ${settings.sysctls[unset]}`) ||
      (swapOff && "swap is on"));
  if (!reason) return undefined;
  return {
    summary: `load kernel modules, set sysctls${swapOff ? ", turn swap off" : ""}`,
    reason,
    changes: files.changes,
    actions: [...files.actions, { type: "configure-kernel", settings }, { type: "settle", services: ["kernel"] }],
  };
}

function kernelFiles({ modules, sysctls, swapOff }: KernelSettings): readonly WantedFile[] {
  const file = (path: string, lines: readonly string[]): WantedFile => ({
    path,
    kind: "public",
    content: `${managedNotice}${lines.join("\n")}\n`,
    restarts: ["kernel"],
  });
  return [
    file(modulesPath, modules),
    file(
      sysctlsPath,
      Object.entries(sysctls).map(([name, value]) => `${name} = ${value}`),
    ),
    // Masking the target keeps swap off after a reboot, even if it is only off by hand now, and leaves fstab as it is.
    ...(swapOff ? [{ path: swapTargetPath, linkTo: "/dev/null" }] : []),
  ];
}

function networkManagerTask(host: ObservedHost, { unmanagedLinks = [] }: SystemNeeds): Task | undefined {
  if (unmanagedLinks.length === 0 || !isRunning(host, networkManager)) return undefined;
  const devices = unmanagedLinks.map((link) => `interface-name:${link}`).join(";");
  const content = `${managedNotice}[keyfile]\nunmanaged-devices+=${devices}\n`;
  const files = reviewFiles(host, [{ path: networkManagerPath, kind: "public", content, restarts: [networkManager] }]);
  if (!whyRestart(host, networkManager, [files])) return undefined;
  return {
    summary: "keep NetworkManager off the pods' interfaces",
    reason: "it would remove their routes",
    changes: files.changes,
    actions: [
      ...files.actions,
      { type: "reload-unit", unit: networkManager },
      { type: "settle", services: [networkManager] },
    ],
  };
}

function hostsTask({ files }: ObservedHost, { hostsEntry }: SystemNeeds): Task | undefined {
  const line = hostsEntry && `${hostsEntry} ${hostsLineTag}`;
  const found = files
    .get(hostsFile)
    ?.split("\n")
    .find((one) => one.endsWith(` ${hostsLineTag}`));
  if (found === line) return undefined;
  return {
    summary: `update ${hostsFile}`,
    reason: "it must name the API's balancer",
    changes: [
      { path: hostsFile, kind: "update", diff: [found && `-${found}`, line && `+${line}`].filter(Boolean).join("\n") },
    ],
    actions: [{ type: "set-hosts-line", line }],
  };
}
