import { posix } from "node:path";
import { linesOf } from "./script.ts";

/** A line of `/proc/PID/mountinfo`: the folder `root` of a file system is seen at `point`. */
export interface Mount {
  readonly device: string;
  readonly root: string;
  readonly point: string;
}

export function parseMounts(text: string): readonly Mount[] {
  const unescaped = (field: string): string =>
    field.replace(/\\([0-7]{3})/g, (_, octal) => String.fromCharCode(Number.parseInt(octal, 8)));
  return linesOf(text).map((line) => {
    const [, , device = "", root = "", point = ""] = line.split(" ").map(unescaped);
    // A mounted file that has since been replaced.
    return { device, root: root.replace(/\/\/deleted$/, ""), point };
  });
}

/** Where the host sees the file that a process sees at `path`. Undefined if only its container has it. */
export function pathOnHost(path: string, own: readonly Mount[], hosts: readonly Mount[]): string | undefined {
  const stored = locate(path, own);
  if (!stored) return undefined;
  const views = hosts
    .filter(({ device, root }) => device === stored.device && isWithin(stored.path, root))
    .map(({ root, point }) => posix.join(point, posix.relative(root, stored.path)))
    // A later mount may hide the view.
    .filter((view) => locate(view, hosts)?.device === stored.device)
    .sort((a, b) => a.length - b.length);
  return views.includes(path) ? path : views[0];
}

function locate(path: string, mounts: readonly Mount[]): { device: string; path: string } | undefined {
  const mount = mounts
    .filter(({ point }) => isWithin(path, point))
    .sort((a, b) => a.point.length - b.point.length)
    .at(-1);
  return mount && { device: mount.device, path: posix.join(mount.root, posix.relative(mount.point, path)) };
}

function isWithin(path: string, folder: string): boolean {
  return folder === "/" || path === folder || path.startsWith(`${folder}/`);
}
