import { listHosts, type Problem } from "../errors.ts";
import { isAtLeast, releaseSets, settingOf } from "./versions.ts";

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
    return `the ${part} on ${listHosts([...new Set(alike.map(({ host }) => host))])} runs ${version}`;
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

/** containerd, runc or the CNI plugins, in another version on one host than the inventory's. */
export interface RuntimeChange {
  readonly host: string;
  readonly program: string;
  readonly from: string;
  readonly to: string;
  /** `from` has never been seen to work there, so going back undoes nothing. */
  readonly isUnproven?: boolean;
}

const runtimeSettings: Readonly<Record<string, string>> = {
  containerd: settingOf.containerd,
  runc: settingOf.runc,
  "cni-plugins": settingOf.cniPlugins,
};

/** Each program gets one refusal, for all the hosts that share its first fault. */
export function checkRuntimePath(changes: readonly RuntimeChange[]): readonly Problem[] {
  return Object.entries(runtimeSettings).flatMap(([program, setting]): readonly Problem[] => {
    const own = changes.filter((change) => change.program === program);
    const describe = ({ from, to }: RuntimeChange): string =>
      `${setting} is ${to}, but ${program} on ${listHosts(own.filter((one) => one.from === from).map(({ host }) => host))} is ${from}`;
    const newer = own.find(({ from, to, isUnproven }) => compareReleases(from, to) > 0 && !isUnproven);
    if (newer) {
      const cause = `${describe(newer)}, and kubekeel never puts an older program back`;
      return [{ code: "upgrade-refused", cause, fix: `set ${setting} to ${newer.from} or newer` }];
    }
    const far = program === "containerd" ? own.find(({ from, to }) => containerdStops(from, to).length > 0) : undefined;
    if (!far) return [];
    const stops = [...containerdStops(far.from, far.to).map((minor) => `${minor}.x`), far.to];
    const cause = `${describe(far)}, and containerd supports no such leap`;
    return [{ code: "upgrade-refused", cause, fix: `apply these in turn: ${stops.join(", then ")}` }];
  });
}

/** The minor releases to pass on the way. containerd goes to its next minor, or from one long-term release to the next. */
function containerdStops(from: string, to: string): readonly string[] {
  const leapsToLongTerm = !isAtLeast(from, "2.0") && isAtLeast(to, "2.3");
  const first = leapsToLongTerm ? 3 : isAtLeast(from, "2.0") ? minorOf(from) + 1 : 0;
  const count = isAtLeast(to, "2.0") ? minorOf(to) - first : 0;
  return Array.from({ length: Math.max(count, 0) }, (_, index) => `2.${first + index}`);
}
