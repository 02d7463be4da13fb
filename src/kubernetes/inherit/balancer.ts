// A local balancer that another tool placed stays that tool's pod. Only its list of servers and its image are changed.

import type { Reader } from "../../engine/recognition.ts";
import type { WantedFile } from "../../engine/wanted-files.ts";
import { KubekeelError } from "../../errors.ts";
import type { AdoptedBalancer } from "../../spec/inheritance/node.ts";
import { balancerPod } from "../balancer.ts";
import { fromYaml } from "../documents.ts";
import { paths } from "../layout.ts";
import type { Address, Node } from "../node.ts";
import type { StaticPod } from "../static-pod.ts";
import { hostPathsOf, type PodManifest } from "./manifest.ts";

/** `line` is one server: its indent, its name if it has one, its address, and the rest. */
const flavours = {
  nginx: { file: "nginx.conf", line: /^([ \t]*server[ \t]+)()([\d.]+:\d+)([ \t;].*)\n/gm },
  haproxy: { file: "haproxy.cfg", line: /^([ \t]*server[ \t]+)(\S+[ \t]+)([\d.]+:\d+)(.*)\n/gm },
} as const;

/** The static pod that listens on the port, if it is one that kubekeel can keep up to date. */
export function recogniseBalancer(
  reader: Reader,
  port: number,
): (AdoptedBalancer & { readonly image: string }) | undefined {
  const candidates = reader.folder(paths.manifests).flatMap(([manifestFile, text]) => {
    const [pod] = fromYaml<PodManifest>(text);
    const [container] = pod?.spec?.containers ?? [];
    if (!pod || !container?.image || container.name !== pod.metadata?.name) return [];
    const { name = "", image } = container;
    return (["nginx", "haproxy"] as const).flatMap((type) =>
      hostPathsOf(pod).map((folder) => ({
        type,
        pod: name,
        image,
        manifestFile,
        configFile: `${folder}/${flavours[type].file}`,
      })),
    );
  });
  return candidates.filter(({ type, configFile }) => {
    const text = reader.text(configFile) ?? "";
    const servers = serversIn(text, type);
    const isOneList = servers.length > 0 && new Set(servers.map((server) => server.replace(/.*:/, ""))).size === 1;
    return isOneList && new RegExp(`^\\s*(listen|bind)\\s+127\\.0\\.0\\.1:${port}\\b`, "m").test(text);
  })[0];
}

function serversIn(text: string, type: AdoptedBalancer["type"]): readonly string[] {
  return [...text.matchAll(flavours[type].line)].map(([, , , server = ""]) => server);
}

/** Once its manifest is gone, as after a promotion, the node gets kubekeel's own if it needs one again. */
export function adoptedBalancerOn({ inherited, observed }: Node): AdoptedBalancer | undefined {
  const balancer = inherited?.adopted?.balancer;
  return balancer && observed.files.has(balancer.manifestFile) ? balancer : undefined;
}

export function adoptedBalancerConfig(
  { host, observed }: Pick<Node, "host" | "observed">,
  { type, configFile: path }: AdoptedBalancer,
  servers: readonly Address[],
): WantedFile {
  const text = observed.files.get(path) ?? "";
  const [present, wanted] = [serversIn(text, type), servers.map((server) => `${server.host}:${server.port}`)];
  if (present.length === 0) {
    const cause = `${path} is gone, or lists no API server by its address`;
    throw new KubekeelError({ code: "layout-unknown", host, cause, fix: "copy that file from another adopted worker" });
  }
  let lacking = wanted.filter((server) => !present.includes(server));
  const content = text.replace(
    flavours[type].line,
    (line, start: string, name: string, server: string, rest: string) => {
      const added = lacking.map((one) => `${start}${name && `api-${one.replace(/\W/g, "-")} `}${one}${rest}\n`);
      lacking = [];
      return (wanted.includes(server) ? line : "") + added.join("");
    },
  );
  return { path, kind: "public", content, restarts: [balancerPod] };
}

export function adoptedBalancerPod(
  { observed }: Node,
  { pod, manifestFile: path }: AdoptedBalancer,
  image: string,
): Omit<StaticPod, "probe"> & { readonly manifest: string } {
  const text = observed.files.get(path) ?? "";
  const found = fromYaml<PodManifest>(text)[0]?.spec?.containers?.[0]?.image ?? image;
  const manifest = text.replace(/(\bimage"?:\s*["']?)([^\s"',]+)/g, (whole, start: string, one: string) =>
    one === found ? start + image : whole,
  );
  return { name: pod, path, inputs: image, manifest };
}
