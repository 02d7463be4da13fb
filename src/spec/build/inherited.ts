import { perObject } from "../../recent.ts";
// In an adopted cluster what runs takes the place of the defaults, and only what the inventory says is laid over it.

import { isAtLeast } from "../../artifacts/versions.ts";
import type { Variables } from "../../inventory/types.ts";
import type { Strings } from "../cluster.ts";
import { isWithin } from "../formats.ts";
import type { InheritedCluster, InheritedComponent, NodeInheritance } from "../inheritance/node.ts";
import type { SettingsReader } from "../reader.ts";
import { versions } from "../settings/downloads.ts";
import { namesIn, type SettingName } from "../settings/index.ts";
import { plugins } from "../settings/network.ts";
import { runtime } from "../settings/node.ts";
import type { Part } from "./component.ts";

export type Getter = Pick<SettingsReader, "get">;

export const inheritedCluster = perObject(({ source }: SettingsReader): InheritedCluster | undefined => {
  for (const host of source.audiences.nodes) {
    const cluster = source.inherited?.get(host)?.node?.cluster;
    if (cluster) return cluster;
  }
  return undefined;
});

/** While `adopt` plans, the spec must say what runs, so that the next plan shows where the inventory differs. */
function isAdopting({ source }: SettingsReader): boolean {
  return source.running !== undefined;
}

/** Gives no defaults in an adopted cluster. */
export function saidBy(read: SettingsReader): Getter {
  if (!inheritedCluster(read)) return read;
  const get: Getter["get"] = (name, host) => {
    const value = read.get(name, host);
    return read.reading(name, host) && !isAdopting(read) ? value : (undefined as typeof value);
  };
  return { get };
}

/** The names that `kubekeel_forget` lists for a program. */
export function forgottenOf(read: SettingsReader, program: InheritedComponent | "kubelet"): readonly string[] {
  const listed = saidBy(read).get("kubekeel_forget") ?? [];
  return listed.flatMap((entry) => (entry.startsWith(`${program}.`) ? [entry.slice(program.length + 1)] : []));
}

export function flagName(word: string): string {
  return word.replace(/^--?|=.*/gs, "");
}

/** With `--name value` as the one word `--name=value`. */
export function wholeFlags(words: readonly string[]): readonly string[] {
  const takesNext = (index: number): boolean =>
    /^-[^=]+$/.test(words[index] ?? "") && /^[^-]/.test(words[index + 1] ?? "");
  return words.flatMap((word, index) =>
    takesNext(index - 1) ? [] : takesNext(index) ? [`${word}=${words[index + 1]}`] : [word],
  );
}

/** A feature that is set up by one of these stays on its own file, since kubekeel's would bring kubekeel's defaults. */
const featureFlags = [
  ...["audit-policy-file", "audit-log-path", "audit-webhook-config-file", "audit-webhook-mode", "tracing-config-file"],
  ...["authentication-config", "authentication-token-webhook-config-file", "admission-control-config-file"],
  ...["authorization-config", "authorization-webhook-config-file", "config"],
];

function whatHolds(running: Strings, { args = {}, files = [] }: Part): string | undefined {
  const [first = ""] = Object.keys(args);
  if (featureFlags.includes(first) && first in running) return first;
  if (first === "authorization-mode" && "authorization-config" in running) return "authorization-config";
  if (files.length > 0 && "oidc-ca-file" in args && "oidc-ca-file" in running) return "oidc-ca-file";
  const isClosed = running["anonymous-auth"]?.toLowerCase() === "false";
  return first === "authentication-config" && isClosed ? "anonymous-auth" : undefined;
}

/** Of what the inventory asks of a component, the share that does not run already. `own` always counts. */
export function changesTo(
  read: SettingsReader,
  component: InheritedComponent,
  { running: { [component]: running } }: InheritedCluster,
  parts: readonly Part[],
  own: Part,
): Part {
  const forgotten = forgottenOf(read, component);
  if (isAdopting(read)) return {};
  const flags = Object.fromEntries(Object.entries(running.flags).filter(([name]) => !forgotten.includes(name)));
  const held = parts.flatMap((part) => whatHolds(flags, part) ?? []);
  if (held.length > 0) {
    read.warn([], {
      cause: `${component} keeps what it was adopted with for ${held.join(", ")}, whatever the inventory's settings for that say`,
      fix: `to have those settings take over, list ${component}.${held[0]} in kubekeel_forget`,
    });
  }
  const kept = [...parts.filter((part) => !whatHolds(flags, part)), own];
  const asked: Strings = Object.assign({}, ...kept.map(({ args }) => args));
  // A file that a flag already names is mounted somehow.
  const isMounted = ({ args = {} }: Part): boolean => isAlike(flags["oidc-ca-file"], args["oidc-ca-file"] ?? "");
  const volumes = kept.flatMap((part) => (part !== own && isMounted(part) ? [] : (part.volumes ?? [])));
  const files = kept.flatMap((part) => part.files ?? []);
  return {
    args: Object.fromEntries(Object.entries(asked).filter(([name, value]) => !isAlike(flags[name], value))),
    files: files.filter(({ path }) => volumes.some(({ hostPath }) => isWithin(path, hostPath))),
    volumes: volumes.filter(({ mountPath, hostPath }) => running.mounts[mountPath] !== hostPath),
  };
}

/** Ansible writes `True`. */
function isAlike(found: string | undefined, asked: string): boolean {
  const plain = (text: string): string => text.replace(/\b(True|False)\b/g, (word) => word.toLowerCase());
  return found !== undefined && plain(found) === plain(asked);
}

/** The kubelet's inherited settings, less those that are forgotten or that its release no longer takes. */
export function inheritedKubelet(
  read: SettingsReader,
  { kubelet }: NodeInheritance,
  version: string,
): { readonly config: Variables; readonly flags: readonly string[] } {
  const gone = [...forgottenOf(read, "kubelet"), ...(isAtLeast(version, "1.35") ? ["pod-infra-container-image"] : [])];
  return {
    config: Object.fromEntries(Object.entries(kubelet.config).filter(([name]) => !gone.includes(name))),
    flags: kubelet.flags.filter((word) => !gone.includes(flagName(word))),
  };
}

/** Names the settings of what kubekeel leaves alone in an adopted cluster. */
export function warnOfIdleSettings(read: SettingsReader): void {
  const plugin = read.get("kube_network_plugin");
  const ofPlugin = namesIn({ ...plugins, ...versions }).filter((name) => name.startsWith(`${plugin}_`));
  const adopted = read.source.audiences.nodes.filter((host) => read.source.inherited?.get(host)?.node?.adopted);
  const said = (names: readonly SettingName[], hosts: readonly string[]): readonly SettingName[] =>
    names.filter((name) => hosts.some((host) => read.columns.get(name)?.readings.has(host)));
  const ofAddons = said(
    [...ofPlugin, "coredns_version", "coredns_image_tag", "upstream_dns_servers"],
    read.source.audiences.nodes,
  );
  if (ofAddons.length > 0) {
    read.warn([], {
      cause: `an adopted cluster's network plugin and DNS are left as they are, whatever is set in ${ofAddons.join(", ")}`,
      fix: "change them with their own tools",
    });
  }
  const ofRuntime = said([...namesIn(runtime), "containerd_version", "runc_version", "cni_version"], adopted).filter(
    (name) => name !== "container_manager",
  );
  if (ofRuntime.length > 0) {
    read.warn([], {
      cause: `an adopted node's runtime is left as it is, so only new nodes get ${ofRuntime.join(", ")}`,
      fix: "change the others by hand, or replace them",
    });
  }
}
