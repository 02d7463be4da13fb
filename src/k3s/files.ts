import { isDeepStrictEqual } from "node:util";
import { proxyEnvironmentFor } from "../engine/proxy-exceptions.ts";
import type { WantedContent, WantedFile } from "../engine/wanted-files.ts";
import type { K3sLayout } from "../host/record.ts";
import { commandLine, environmentFile, managedNotice, serviceFile, unitPath } from "../host/unit-file.ts";
import type { Variables } from "../inventory/types.ts";
import { fromYaml, toYaml } from "../kubernetes/documents.ts";
import type { Strings } from "../spec/cluster.ts";
import { compareOptions, hasForeignUnit, isAdopted } from "./inherit/rewrite.ts";
import { foundConfig } from "./join-url.ts";
import { bootstrapPath, linkNames, manifestsAmong, pathsOf, registriesPath, usualService } from "./layout.ts";
import type { K3sNode } from "./node.ts";
import type { K3sReview } from "./review.ts";
import { type Tokens, tokenFile } from "./tokens.ts";

/** What follows from the cluster's state, and not from the inventory alone. */
export interface Placement {
  readonly joinUrl?: string;
  /** The `datastore-*` keys of the servers. */
  readonly datastore: Strings;
  /** It is the server that is up before any other. */
  readonly isFirst: boolean;
}

/** The files that k3s reads only when it starts, but for its configuration and tokens. */
export function startupFiles(node: K3sNode): readonly WantedContent[] {
  const { observed, paths, registries } = node;
  const environment = proxyEnvironmentFor(
    { ...observed.spec, proxyEnvironment: node.environment },
    observed.files.get(paths.environment),
  );
  const hidden = (path: string, content: string): WantedContent => ({
    path,
    kind: "secret",
    content,
    followsSettings: true,
  });
  return [
    hidden(paths.environment, environmentFile(environment)),
    ...(registries ? [hidden(registriesPath(node), managedNotice + toYaml(registries))] : []),
    { path: unitPath(node.unit), kind: "public", content: unitFile(node) },
  ];
}

export function tokenFiles(tokens: Tokens, node: K3sNode, isFirst: boolean): readonly WantedContent[] {
  const { paths, role } = node;
  return [
    tokenFile(node, paths.token, (role === "agent" && tokens.agent) || tokens.server, isFirst),
    ...(role === "server" && tokens.agent ? [tokenFile(node, paths.agentToken, tokens.agent, isFirst)] : []),
  ];
}

export function configFile({ tokens }: K3sReview, node: K3sNode, { joinUrl, datastore }: Placement): WantedContent {
  const isServer = node.role === "server";
  const config: Variables = {
    ...node.config,
    ...(isServer && datastore),
    "token-file": node.paths.token,
    ...(isServer && tokens.agent && { "agent-token-file": node.paths.agentToken }),
    ...(joinUrl && { server: joinUrl }),
  };
  const sorted = Object.fromEntries(Object.entries(config).sort(([a], [b]) => (a < b ? -1 : 1)));
  return { path: node.configFile, kind: "config", content: managedNotice + toYaml(sorted) };
}

export function changedKeys(node: K3sNode, { content }: WantedContent): readonly string[] {
  const { before: found, after: wanted } = hasForeignUnit(node)
    ? compareOptions(node, String(content))
    : { before: foundConfig(node), after: fromYaml<Record<string, unknown>>(String(content))[0] ?? {} };
  return Object.keys({ ...found, ...wanted }).filter((key) => !isDeepStrictEqual(found[key], wanted[key]));
}

export function bootstrapFile({ store }: K3sReview): WantedContent {
  const content = environmentFile(store === "etcd" ? { K3S_CLUSTER_INIT: "true" } : {});
  return { path: bootstrapPath, kind: "public", content, note: "removed as soon as k3s is ready" };
}

/** The files that need no restart. k3s watches its manifests. A program of the same name keeps its place. */
export function otherFiles(review: K3sReview, node: K3sNode): readonly WantedFile[] {
  const { observed, installDir } = node;
  const isTaken = (name: string): boolean =>
    (observed.stats.has(`${installDir}/${name}`) && observed.links.get(`${installDir}/${name}`) !== "k3s") ||
    (name !== "kubectl" && observed.stats.has(`/usr/bin/${name}`));
  // Where the other tool made no link, one could hide a program further down the path.
  const links = isAdopted(node) ? [] : linkNames.filter((name) => !isTaken(name));
  return [...links.map((name) => ({ path: `${installDir}/${name}`, linkTo: "k3s" })), ...manifestFiles(review, node)];
}

function manifestFiles({ k3s }: K3sReview, { role, paths }: K3sNode): readonly WantedContent[] {
  const manifests = role === "server" ? k3s.manifests : [];
  return manifests.map(({ name, content }) => ({ path: `${paths.manifests}/${name}`, kind: "secret", content }));
}

/** All that kubekeel may have written, and removes when it is not wanted. */
export function optionalFiles(node: K3sNode): readonly string[] {
  const { observed, paths } = node;
  const registries = observed.spec.inherited?.k3s?.registries ? [] : [registriesPath(node)];
  return [bootstrapPath, paths.agentToken, ...registries, ...manifestsAmong(observed.facts.ownFiles, paths)];
}

/**
 * Left to itself, a server that has lost its data and knows no other would start a new, empty cluster, and one that was
 * removed would join again.
 */
export function startGuard(layout: K3sLayout, bootstrap = bootstrapPath): readonly string[] {
  const { tombstone, etcdLog, sqlite } = pathsOf(layout);
  const refuse = (why: string): string => `{ echo "not started: ${why}" >&2; exit 1; }`;
  const script = [
    `test ! -e "$1" || ${refuse("this server was removed from its cluster, as $1 says")}`,
    `test -e "$2" || test -e "$3" || test -e "$4" || grep -q "^server:" "$5" || ${refuse("no data in $2 or $3")}`,
  ];
  return ["/bin/sh", "-c", script.join("; "), "sh", tombstone, etcdLog, sqlite, bootstrap, layout.configFile];
}

type Section = Parameters<typeof serviceFile>[0];

export function unitFile({ role, layout, paths, installDir, configFile: config, unitSettings }: K3sNode): string {
  const mayFound = role === "server" && layout.datastore === "embedded";
  const ofFounder = {
    ExecStartPre: commandLine(...startGuard(layout)),
    ExecStartPost: commandLine("/bin/rm", "-f", bootstrapPath),
  };
  const withOwn = (section: string, usual: Section): Section => {
    const entries = { ...usual };
    for (const { key, value } of unitSettings.filter((setting) => setting.section === section))
      entries[key] = [entries[key] ?? [], value].flat();
    return entries;
  };
  return serviceFile(
    withOwn("Unit", { Description: `k3s ${role}`, Wants: "network-online.target", StartLimitIntervalSec: "0" }),
    withOwn("Service", {
      Type: "notify",
      EnvironmentFile: [`-${paths.environment}`, ...(mayFound ? [`-${bootstrapPath}`] : [])],
      ExecStart: commandLine(`${installDir}/k3s`, role, "--config", config),
      ...(mayFound && ofFounder),
      ...usualService,
    }),
  );
}
