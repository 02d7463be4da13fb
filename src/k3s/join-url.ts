import { fromYaml } from "../kubernetes/documents.ts";
import type { K3sSpec } from "../spec/k3s.ts";
import { serverUrl } from "./layout.ts";
import type { K3sNode } from "./node.ts";

export function registrationUrl({ registration }: K3sSpec): string | undefined {
  return registration && `https://${registration.address}:${registration.port}`;
}

export function foundConfig({ observed, configFile }: K3sNode): Readonly<Record<string, unknown>> {
  return fromYaml<Record<string, unknown>>(observed.files.get(configFile))[0] ?? {};
}

export function foundJoinUrl(node: K3sNode): string {
  return String(foundConfig(node).server ?? "");
}

export interface JoinChoices {
  /** All of the inventory's, the best to join through first. */
  readonly servers: readonly K3sNode[];
  /** Those that are up by the time that any host joins. */
  readonly serving: readonly K3sNode[];
  readonly registration?: { readonly url: string; readonly answers: boolean };
}

/**
 * The `server` of a node's configuration. It matters only for getting in: a server then has its own data, and an agent
 * its own list of all servers. So a node that is in keeps any address that is still the cluster's, and one that must get
 * in is given one that is known to answer.
 */
export function chooseJoinUrl(node: K3sNode, { servers, serving, registration }: JoinChoices): string | undefined {
  const urlsOf = (some: readonly K3sNode[]): readonly string[] =>
    some.filter(({ host }) => host !== node.host).map(({ layout }) => serverUrl(layout));
  if (urlsOf(servers).length === 0) return undefined;
  const answering = [...(registration?.answers ? [registration.url] : []), ...urlsOf(serving)];
  const isIn =
    serving.some(({ host }) => host === node.host) ||
    (node.role === "agent" && node.observed.files.has(node.paths.kubeletCertificate));
  const usable = isIn ? [registration?.url, ...urlsOf(servers)] : answering;
  const found = foundJoinUrl(node);
  return usable.includes(found) ? found : (answering[0] ?? urlsOf(servers)[0]);
}
