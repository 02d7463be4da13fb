// An adopted node runs on the other tool's files until kubekeel has a reason to start it. Then it gets kubekeel's, all at once.

import type { Change } from "../../engine/events.ts";
import { isAsAdopted, type ServiceFiles } from "../../engine/legacy.ts";
import { Reader } from "../../engine/recognition.ts";
import { diffOf, type FileReview, type WantedFile } from "../../engine/wanted-files.ts";
import { managedNotice, unitPath } from "../../host/unit-file.ts";
import type { Variables } from "../../inventory/types.ts";
import { fromYaml, toYaml } from "../../kubernetes/documents.ts";
import { meaningOf } from "../../spec/k3s-options/meaning.ts";
import { k3sPart, linkNames, registriesPath } from "../layout.ts";
import type { K3sNode } from "../node.ts";
import type { K3sReview } from "../review.ts";
import { stateKeys } from "./legacy.ts";
import { readOptions } from "./options.ts";
import { readService } from "./service.ts";

export function isAdopted({ observed }: K3sNode): boolean {
  const inherited = observed.spec.inherited?.k3s;
  return inherited !== undefined && !inherited.isCopy;
}

function isForeign(node: K3sNode, path: string): boolean {
  return isAdopted(node) && node.observed.files.get(path)?.startsWith(managedNotice) === false;
}

/** Also once the other tool has run again. */
export function hasForeignUnit(node: K3sNode): boolean {
  return isForeign(node, unitPath(node.unit));
}

/**
 * What the node's files would say, in a form that neither the order of a list nor a newer kubekeel changes. It leaves out
 * what k3s needs only to get in.
 */
export function meantFiles({ k3s, tokens }: K3sReview, node: K3sNode): ServiceFiles {
  const { role, paths, observed } = node;
  const { "node-label": _labels, "node-taint": _taints, ...config } = node.config;
  const datastore = role === "server" && k3s.datastore.kind === "outside" ? k3s.datastore : {};
  const passwords = role === "server" ? [tokens.server, tokens.agent] : [tokens.agent ?? tokens.server];
  const meanings: readonly (readonly [string, unknown])[] = [
    [unitPath(node.unit), node.unitSettings],
    [node.configFile, [config, datastore]],
    [paths.environment, node.environment],
    [paths.token, passwords.map((token) => token?.password)],
    ...(node.registries ? [[registriesPath(node), node.registries] as const] : []),
    ...(observed.spec.inherited?.k3s?.environmentFiles ?? []).map((path) => [path, null] as const),
  ];
  const wanted = meanings.map(([path, meaning]): WantedFile => {
    const content = meaningOf(JSON.parse(JSON.stringify(meaning)), path === registriesPath(node));
    return { path, kind: "secret", content };
  });
  return { service: k3sPart, wanted };
}

/** Those still on the other tool's files, of which the inventory asks nothing new. */
export function hostsAsAdopted(review: K3sReview): readonly string[] {
  return [...review.servers, ...review.agents]
    .filter((node) => hasForeignUnit(node) && isAsAdopted(node.observed, meantFiles(review, node)))
    .map(({ host }) => host);
}

/** What the other tool's files give k3s now, but for the keys that follow from the cluster's state. */
function foreignOptions({ observed, unit }: K3sNode): Variables {
  const reader = new Reader(observed);
  return withoutState(readOptions(reader, readService(reader, unit)).own);
}

function withoutState(options: Variables): Variables {
  const kept = Object.entries(options).filter(([key]) => !stateKeys.test(key) && key !== "config");
  return Object.fromEntries(kept.sort(([a], [b]) => (a < b ? -1 : 1)));
}

/** The options that the node runs with and those of the `config.yaml` that it is to get. One that stays is alike in both. */
export function compareOptions(node: K3sNode, config: string): Record<"before" | "after", Variables> {
  const before = foreignOptions(node);
  const after = Object.entries(withoutState(fromYaml<Variables>(config)[0] ?? {})).map(([key, value]) => {
    const [was, is] = [before[key] ?? null, value].map((one) => meaningOf(one));
    return [key, was === is ? before[key] : value];
  });
  return { before, after: Object.fromEntries(after) };
}

/** The other tool's files may have a token anywhere, so their text is never shown. The options' is. */
export function withoutForeignText(node: K3sNode, files: FileReview, config: string): FileReview {
  const changes = files.changes.map((change): Change => {
    const { path, kind } = change;
    if (path === node.configFile && hasForeignUnit(node)) {
      const { before, after } = compareOptions(node, config);
      const note = "takes in the options of the unit and its environment";
      return { path, kind, note, diff: diffOf(toYaml(before), toYaml(after)) || undefined };
    }
    return change.diff && isForeign(node, path) ? { path, kind, note: "replaces the other tool's" } : change;
  });
  return { ...files, changes };
}

/** ansible-role-k3s links them to one release, which an upgrade would leave them at. */
export function versionedLinks({ installDir, observed }: K3sNode): readonly WantedFile[] {
  return linkNames
    .map((name) => `${installDir}/${name}`)
    .filter((path) => /(^|\/)k3s-v\d[^/]*$/.test(observed.links.get(path) ?? ""))
    .map((path) => ({ path, linkTo: "k3s" }));
}
