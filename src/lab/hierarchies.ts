import { join, relative } from "node:path";

/** One of the cgroup trees of a machine with cgroup v1. */
export interface Hierarchy {
  /** As mount options, such as `cpu,cpuacct` or `name=systemd`; empty for the unified tree. */
  readonly controllers: string;
  /** The directory of the process's own cgroup. */
  readonly directory: string;
}

interface Mount {
  readonly root: string;
  readonly point: string;
  readonly type: string;
  readonly options: readonly string[];
}

export function isUnified(mountinfo: string): boolean {
  return parseMounts(mountinfo).findLast((mount) => mount.point === "/sys/fs/cgroup")?.type === "cgroup2";
}

/** From the texts of /proc/self/cgroup and /proc/self/mountinfo. Trees that are not mounted are left out. */
export function ownHierarchies(membership: string, mountinfo: string): Hierarchy[] {
  const mounts = parseMounts(mountinfo);
  return [...membership.matchAll(/^\d+:([^:]*):(.*)$/gm)].flatMap(([, controllers = "", path = ""]) => {
    // In a container, a mount may show only a part of its tree.
    const mount = mounts.find((each) => shows(each, controllers) && !relative(each.root, path).startsWith(".."));
    return mount ? [{ controllers, directory: join(mount.point, relative(mount.root, path)) }] : [];
  });
}

export function controls({ controllers }: Hierarchy, controller: string): boolean {
  return controllers.split(",").includes(controller);
}

function shows(mount: Mount, controllers: string): boolean {
  if (controllers === "") return mount.type === "cgroup2";
  return mount.type === "cgroup" && controllers.split(",").every((name) => mount.options.includes(name));
}

function parseMounts(mountinfo: string): Mount[] {
  return mountinfo.split("\n").map((line) => {
    const [mount = "", filesystem = ""] = line.split(" - ");
    const [, , , root = "", point = ""] = mount.split(" ");
    const [type = "", , options = ""] = filesystem.split(" ");
    return { root, point, type, options: options.split(",") };
  });
}
