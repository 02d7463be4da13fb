import { listHosts, type Problem } from "../errors.ts";
import type { Architecture, Download } from "./catalogue.ts";
import { checkKubernetesPath, compareReleases, minorOf, type RunningPart } from "./upgrade-paths.ts";
import { supportedRanges } from "./versions.ts";

export const k3sRepository = "https://github.com/k3s-io/k3s";
export const k3sUpdateServer = "https://update.k3s.io";

/** The release as kubekeel writes it, such as `1.34.3+k3s1`; undefined for any other text. */
export function parseK3sRelease(text: string): string | undefined {
  return /^v?(\d+\.\d+\.\d+(-rc\d+)?\+k3s\d+)$/.exec(text.trim())?.[1];
}

export function isK3sChannel(text: string): boolean {
  return /^(stable|latest|testing|v1\.\d+(-testing)?)$/.test(text);
}

export function checkK3sRelease(version: string): Problem[] {
  const { from, to } = supportedRanges.kubernetes;
  if (version.startsWith("1.") && minorOf(version) >= minorOf(from) && minorOf(version) <= minorOf(to)) return [];
  return [
    {
      code: "version-unsupported",
      cause: `k3s ${version} is outside the supported ${from} to ${to}.x`,
      fix: `set k3s_version to a release of one of those, or to a channel such as v${to}`,
    },
  ];
}

/** Negative if `one` is the older. `+k3s2` comes after `+k3s1`, and each after its own candidates. */
export function compareK3sReleases(one: string, other: string): number {
  const difference = (pattern: RegExp, absent: number): number => {
    const [first, second] = [one, other].map((version) => Number(pattern.exec(version)?.[1] ?? absent));
    return Math.sign((first ?? 0) - (second ?? 0));
  };
  const candidate = /-rc(\d+)/;
  const kubernetes = compareReleases(one.replace(candidate, ""), other.replace(candidate, ""));
  return kubernetes || difference(/\+k3s(\d+)/, 0) || difference(candidate, Number.MAX_SAFE_INTEGER);
}

/** Why the cluster cannot go to `wanted`. A server counts as an API server, and an agent as a kubelet. */
export function checkK3sPath(wanted: string, running: readonly RunningPart[]): readonly Problem[] {
  const reachable = running.filter(({ part, outOfReach }) => part === "API server" || !outOfReach);
  const newest = reachable
    .map(({ version }) => version)
    .sort(compareK3sReleases)
    .at(-1);
  if (newest === undefined || compareK3sReleases(newest, wanted) <= 0) {
    // Kubernetes's own releases are not k3s's, and each minor has a channel.
    return checkKubernetesPath(wanted, running, "k3s_version").map((problem) => ({
      ...problem,
      fix: problem.fix.replace(/\b(1\.\d+)\.\d+(?=, then )/g, "v$1"),
    }));
  }
  const hosts = new Set(reachable.filter(({ version }) => version === newest).map(({ host }) => host));
  return [
    {
      code: "upgrade-refused",
      cause: `k3s_version asks for ${wanted}, but ${newest} runs on ${listHosts([...hosts])}, and k3s cannot be downgraded`,
      fix: `set k3s_version to v${newest.replace(/^v/, "")} or newer`,
    },
  ];
}

/** `version` is a release such as `1.34.3+k3s1`. */
export function k3sBinary(version: string, architecture: Architecture): Download {
  const [plain, suffixed] = ["k3s", `k3s-${architecture}`];
  const download = releaseFile(`k3s ${version}`, version, architecture, architecture === "amd64" ? plain : suffixed);
  return { ...download, localNames: [suffixed, plain] };
}

export function k3sImages(version: string, architecture: Architecture): Download {
  return releaseFile(`k3s ${version} images`, version, architecture, k3sImagesName(architecture));
}

export function k3sImagesName(architecture: Architecture): string {
  return `k3s-airgap-images-${architecture}.tar.zst`;
}

export function k3sReleaseFolder(version: string): string {
  return `${k3sRepository}/releases/download/v${version}`;
}

function releaseFile(name: string, version: string, architecture: Architecture, file: string): Download {
  const folder = k3sReleaseFolder(version);
  return {
    name,
    url: `${folder}/${file}`,
    checksumUrl: `${folder}/sha256sum-${architecture}.txt`,
    isCopiedWithChecksums: true,
  };
}
