import { listHosts, type Problem } from "../errors.ts";
import { isAtLeast, releaseSets } from "./versions.ts";

/** One part of Kubernetes, as it runs on one host. */
export interface RunningPart {
  /** The host, or the Node's name if the inventory lacks it. */
  readonly host: string;
  readonly part: "API server" | "kubelet";
  /** A leading `v` and a build such as `+k3s1` are ignored. */
  readonly version: string;
  /** Why this run cannot upgrade it, as in "it is not in the inventory". */
  readonly outOfReach?: string;
}

/** How many minor releases a kubelet may be behind an API server. */
const kubeletLag = 3;

/**
 * Why the cluster cannot go to `wanted` from what it runs, by Kubernetes's skew policy. `setting` is the variable that
 * names the version. Anything that an interrupted upgrade to `wanted` leaves behind passes.
 */
export function checkKubernetesPath(
  wanted: string,
  running: readonly RunningPart[],
  setting: string,
): readonly Problem[] {
  const refuse = (cause: string, fix: string): readonly Problem[] => [{ code: "upgrade-refused", cause, fix }];
  const oldestFirst = running.toSorted((a, b) => compareReleases(a.version, b.version));
  const describe = ({ part, version }: RunningPart): string => {
    const alike = running.filter((other) => other.part === part && other.version === version);
    return `the ${part} on ${listHosts(alike.map(({ host }) => host))} runs ${version}`;
  };

  // A kubelet that is ahead is not put back if this run does not touch it, so it stops nothing.
  const newest = oldestFirst.findLast(({ part, outOfReach }) => part === "API server" || !outOfReach);
  if (newest && compareReleases(newest.version, wanted) > 0) {
    return refuse(
      `${setting} is ${wanted}, but ${describe(newest)}, and Kubernetes cannot be downgraded`,
      `set ${setting} to ${newest.version} or newer`,
    );
  }

  const server = oldestFirst.find(({ part }) => part === "API server");
  if (!server) return [];
  if (minorOf(wanted) - minorOf(server.version) > 1) {
    const stops = releaseSets
      .map(({ kubernetes }) => kubernetes)
      .filter((stop) => minorOf(stop) > minorOf(server.version) && minorOf(stop) < minorOf(wanted));
    return refuse(
      `${setting} is ${wanted}, but ${describe(server)}, and no minor release may be skipped`,
      `apply one minor release at a time, such as ${[...stops, wanted].join(", then ")}`,
    );
  }

  const kubelet = oldestFirst.find(({ part }) => part === "kubelet");
  const isRising = minorOf(wanted) > minorOf(server.version);
  if (!isRising || !kubelet || minorOf(wanted) - minorOf(kubelet.version) <= kubeletLag) return [];
  return refuse(
    `${describe(kubelet)}, more than ${kubeletLag} minor releases behind an API server of ${wanted}`,
    kubelet.outOfReach
      ? `first upgrade or remove ${kubelet.host}, which this run cannot: ${kubelet.outOfReach}`
      : `first apply with ${setting} at ${server.version}, which brings the kubelets up to that`,
  );
}

/** Negative if `one` is the older. A pre-release comes before its release. */
export function compareReleases(one: string, other: string): number {
  const [[first, firstTag], [second, secondTag]] = [partsOf(one), partsOf(other)];
  const order = Number(isAtLeast(first, second)) - Number(isAtLeast(second, first));
  if (order !== 0 || !firstTag || !secondTag) return order || Number(!firstTag) - Number(!secondTag);
  return firstTag.localeCompare(secondTag, "en", { numeric: true });
}

function partsOf(version: string): readonly [release: string, preRelease: string | undefined] {
  const [, release = "0", preRelease] = /^v?([\d.]+)(?:-((?:alpha|beta|rc)\.\d+))?/.exec(version) ?? [];
  return [release, preRelease];
}

export function minorOf(version: string): number {
  return Number(partsOf(version)[0].split(".")[1]);
}
