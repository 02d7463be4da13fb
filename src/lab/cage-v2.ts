import { type Cage, caps } from "./cage.ts";
import { attempt, bash, type Context, run } from "./commands.ts";
import type { Lab, LabHost } from "./layout.ts";

// A cgroup with processes in it cannot hand controllers to its children. So the scope itself is kept empty, and the
// process that waits for the host's PID 1 sits beside the host, whose systemd could neither see nor move it.
const splitScope = `
scope=/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)
mkdir "$scope/supervisor" "$scope/host"
echo 0 >"$scope/supervisor/cgroup.procs"
for controller in $(<"$scope/cgroup.controllers"); do echo "+$controller" >"$scope/cgroup.subtree_control"; done
for cap in memory.max pids.max; do
  grep -qx '[0-9]*' "$scope/../$cap" || { echo "systemd did not set the lab's $cap" >&2; exit 1; }
done
cgroups=$scope/host exec "$@"
`;

/**
 * With cgroup v2 the caller's own cgroup can have no capped child, and the tree is systemd's to write. So systemd is
 * asked for a capped slice, and in it for a delegated scope per host.
 */
export const cageV2: Cage = {
  async admit(lab, host, context) {
    const limits = [`MemoryMax=${caps.memoryBytes}`, "MemorySwapMax=0", `TasksMax=${caps.tasks}`];
    await run("cap the lab", ["systemctl", "set-property", "--runtime", sliceOf(lab), ...limits], context);
    const properties = [
      "Delegate=yes",
      "TasksMax=infinity",
      // systemd takes SIGTERM as a request to start anew.
      "KillSignal=SIGKILL",
      // Block devices may be named, as image layers do, but not opened.
      ...["DevicePolicy=strict", "DeviceAllow=char-* rwm", "DeviceAllow=block-* m"],
    ];
    return {
      launcher: [
        "systemd-run",
        ...["--quiet", "--scope", "--collect", `--slice=${sliceOf(lab)}`, `--unit=${scopeOf(lab, host)}`],
        ...properties.map((property) => `--property=${property}`),
        // The script goes by the environment, since systemd-run may expand the `$` in its arguments.
        `--setenv=split_scope=${splitScope}`,
        "--",
        ...bash("source <(printenv split_scope)"),
        "bash",
      ],
      mountScript: "mount -t cgroup2 cgroup2 root/sys/fs/cgroup",
      initArguments: [],
    };
  },

  isRunning(lab, host, context) {
    return isActive(scopeOf(lab, host), context);
  },

  async kill(lab, host, context) {
    await stop(scopeOf(lab, host), context);
  },

  async remove(lab, context) {
    await stop(sliceOf(lab), context);
    await run("remove the lab's caps", ["systemctl", "--quiet", "revert", sliceOf(lab)], context);
  },
};

/** A dash in a slice's name would nest it. */
function sliceOf(lab: Lab): string {
  return `kubekeel_${lab.name.replaceAll("-", "_")}.slice`;
}

function scopeOf(lab: Lab, host: LabHost): string {
  return `kubekeel-${lab.name}.${host.name}.scope`;
}

async function isActive(unit: string, context: Context): Promise<boolean> {
  return (await attempt(["systemctl", "--quiet", "is-active", unit], context)).succeeded;
}

async function stop(unit: string, context: Context): Promise<void> {
  // Stopping a unit that is gone counts as a failure.
  const script = 'systemctl stop "$unit" || ! systemctl --quiet is-active "$unit"';
  await run(`stop ${unit}`, bash(script), context, { unit });
}
