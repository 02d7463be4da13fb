import {
  type Architecture,
  type Artifact,
  helmDownload,
  type Program,
  programDownload,
} from "../../artifacts/catalogue.ts";
import { k3sBinary, k3sImages } from "../../artifacts/k3s.ts";
import { chooseVersions } from "../../artifacts/versions.ts";
import { containerdPrograms } from "../../kubernetes/containerd.ts";
import { nodeImages } from "../../kubernetes/images.ts";
import { networkDownloads } from "../../kubernetes/network/packaged.ts";
import { programsOfNewNode } from "../../kubernetes/programs.ts";
import type { ClusterSpec, HostSpec, NodeSpec } from "../../spec/cluster.ts";

export interface Platform {
  readonly architecture: Architecture;
  /** Absent for a host that was not asked. */
  readonly glibc?: string;
}

export interface Contents {
  readonly needed: readonly Artifact[];
  /** Needed only in some cases, and left out if the source lacks them. */
  readonly spare: readonly Artifact[];
}

const oldestGlibc = "2.0";

/** All that would be installed if every host were blank. `networkImages` are the network plugin's. Pure. */
export function bundleContents(
  spec: ClusterSpec,
  platformsOf: (host: string) => readonly Platform[],
  networkImages: readonly string[],
): Contents {
  const { kubernetes, k3s, versions } = spec;
  const nodes = new Map(kubernetes?.nodes.map((node) => [node.host, node]));
  const k3sRoles = new Map(k3s?.nodes.map(({ host, role }) => [host, role]));
  const members = new Set(spec.etcd.clusters.flatMap((cluster) => cluster.members.map(({ host }) => host)));
  const downloads =
    kubernetes && networkImages.length > 0 && "version" in kubernetes.network
      ? networkDownloads(kubernetes.network)
      : [];
  const needed: Artifact[] = [...downloads];
  const spare: Artifact[] = [];

  for (const host of spec.hosts) {
    const node = nodes.get(host.name);
    const programs = programsOn(host, node, members.has(host.name));
    const images = [
      ...(host.etcdContainer ? [host.etcdContainer.image] : []),
      ...(kubernetes && node
        ? [...nodeImages({ kubernetes, version: versions.kubernetes }, node), ...networkImages]
        : []),
    ];
    for (const { architecture, glibc } of platformsOf(host.name)) {
      needed.push(
        ...programs.map((program) => programDownload(program, versions, architecture, glibc)),
        ...images.map((image) => ({ image, architecture })),
      );
      if (!glibc && programs.includes("containerd"))
        spare.push(programDownload("containerd", versions, architecture, oldestGlibc));
      // The machine that has the bundle may be another than the one that made it.
      if (kubernetes?.network.plugin === "cilium") spare.push(helmDownload({ platform: "linux", arch: architecture }));
      if (!k3s || !k3sRoles.has(host.name)) continue;

      needed.push(k3sBinary(k3s.version, architecture), ...(k3s.airgap ? [k3sImages(k3s.version, architecture)] : []));
      if (k3sRoles.get(host.name) === "server" && k3s.datastore.kind === "embedded-etcd") {
        const tools = programDownload("etcd", chooseVersions({ etcd: spec.backup?.toolsVersion }), architecture);
        (spec.backup?.intervalSeconds ? needed : spare).push(tools);
      }
    }
  }
  return { needed, spare };
}

function programsOn(host: HostSpec, node: NodeSpec | undefined, isMember: boolean): readonly Program[] {
  const runtime = host.etcdContainer?.containerd ? containerdPrograms(host.binDir).map(({ program }) => program) : [];
  return [...(isMember ? (["etcd"] as const) : []), ...(node ? programsOfNewNode(node, host) : runtime)];
}

/** The servers that the hosts' containerd asks in a registry's place. */
export function registryMirrorsOf({ kubernetes, hosts }: ClusterSpec): Readonly<Record<string, readonly string[]>> {
  const runtime =
    kubernetes?.nodes[0]?.containerd ?? hosts.find((host) => host.etcdContainer?.containerd)?.etcdContainer?.containerd;
  const rootOf = (url: string, isWhole = false): string => {
    const base = (url.includes("://") ? url : `https://${url}`).replace(/\/+$/, "");
    return isWhole || base.endsWith("/v2") ? base : `${base}/v2`;
  };
  return Object.fromEntries(
    (runtime?.registries ?? []).map(({ prefix, server, mirrors }) => [
      prefix,
      [
        ...mirrors
          .filter(({ capabilities }) => capabilities.includes("resolve"))
          .map((one) => rootOf(one.host, one.overridePath)),
        ...(server ? [rootOf(server)] : []),
      ],
    ]),
  );
}
