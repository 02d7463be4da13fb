// Manifests are often edited by hand, or patched. kubeadm still renders them, and the difference is then made again.

import { isDeepStrictEqual } from "node:util";
import { flagsOf } from "../../host/processes.ts";
import type { Variables } from "../../inventory/types.ts";
import { flagName } from "../../spec/build/inherited.ts";
import type { KubernetesSpec, Strings } from "../../spec/cluster.ts";
import type { PodAmendments } from "../../spec/inheritance/node.ts";
import { fromYaml, toYaml } from "../documents.ts";
import type { Component } from "../layout.ts";
import type { Node } from "../node.ts";
import { mountsOf, type PodManifest, wordsOf } from "./manifest.ts";

type Fields<T> = Readonly<Record<string, T>>;

/** Stands for the host's own address, so that another host can use the same. */
const ownAddress = "<address>";

export function unplaced<T>(value: T, address: string): T {
  const own = new RegExp(`(?<=["=])${address.replaceAll(".", "\\.")}(?=")`, "g");
  return JSON.parse(JSON.stringify(value).replace(own, ownAddress));
}

export function placed<T>(value: T, address: string): T {
  return JSON.parse(JSON.stringify(value).replaceAll(ownAddress, address));
}

function partsOf(pod: PodManifest): PodAmendments {
  const { containers: [first] = [], volumes: _, ...spec } = pod.spec ?? {};
  const { name, image, command, volumeMounts, ...container } = first ?? {};
  const flags: Record<string, readonly string[]> = {};
  for (const word of wordsOf(pod)) flags[flagName(word)] = [...(flags[flagName(word)] ?? []), word];
  return {
    flags,
    mounts: Object.fromEntries(mountsOf(pod).map((pair) => [pair.mount.mountPath, pair])),
    labels: pod.metadata?.labels ?? {},
    annotations: pod.metadata?.annotations ?? {},
    spec: spec as Variables,
    container,
  };
}

function difference<T>(from: Fields<T>, to: Fields<T>): Fields<T | null> {
  const names = Object.keys({ ...from, ...to }).filter((name) => !isDeepStrictEqual(from[name], to[name]));
  return Object.fromEntries(names.map((name) => [name, to[name] ?? null]));
}

function patched<T>(fields: Fields<T | null>, changes: Fields<T | null>): Fields<T> {
  const entries = Object.entries({ ...fields, ...changes });
  return Object.fromEntries(entries.flatMap(([name, value]) => (value === null ? [] : [[name, value]])));
}

export function amendmentsBetween(rendered: PodManifest, found: PodManifest, address: string): PodAmendments {
  const [from, to] = [partsOf(rendered), partsOf(found)];
  // One configuration serves all hosts, so where it names this one, the next must be told of its own.
  const isOwn = ([name, words]: [string, readonly string[] | null]): boolean =>
    name !== "advertise-address" && words?.[0] === `--${name}=${address}`;
  const amendments = {
    flags: { ...difference(from.flags, to.flags), ...Object.fromEntries(Object.entries(to.flags).filter(isOwn)) },
    mounts: difference(from.mounts, to.mounts),
    labels: difference(from.labels, to.labels),
    annotations: difference(from.annotations, to.annotations),
    spec: difference(from.spec, to.spec),
    container: difference(from.container, to.container),
  };
  return unplaced(amendments, address);
}

/** Without the flags and mount paths that something else now decides. */
export function yielding(
  amendments: PodAmendments,
  flags: readonly string[],
  mounts: readonly string[] = [],
): PodAmendments {
  const except = <T>(fields: Fields<T>, names: readonly string[]): Fields<T> =>
    Object.fromEntries(Object.entries(fields).filter(([name]) => !names.includes(name)));
  return { ...amendments, flags: except(amendments.flags, flags), mounts: except(amendments.mounts, mounts) };
}

export function amendManifest(rendered: string, amendments: PodAmendments | undefined): string {
  const [pod] = fromYaml<PodManifest>(rendered);
  const [first] = pod?.spec?.containers ?? [];
  const isEmpty = Object.values(amendments ?? {}).every((fields) => Object.keys(fields).length === 0);
  if (!pod || !first || !amendments || isEmpty) return rendered;

  const own = partsOf(pod);
  const mounts = Object.values(patched(own.mounts, amendments.mounts));
  const container = {
    name: first.name,
    image: first.image,
    command: [first.command?.[0], ...Object.values(patched(own.flags, amendments.flags)).flat()],
    ...patched(own.container, amendments.container),
    volumeMounts: mounts.map(({ mount }) => mount),
  };
  const volumes = [...new Map(mounts.map(({ volume }) => [volume.name, volume])).values()];
  const annotations = patched(own.annotations, amendments.annotations);
  const metadata = { ...pod.metadata, labels: patched(own.labels, amendments.labels) };
  return toYaml({
    ...pod,
    metadata: { ...metadata, annotations: Object.keys(annotations).length > 0 ? annotations : undefined },
    spec: { ...patched(own.spec, amendments.spec), containers: [container], volumes },
  });
}

/** The flags that the component on this host has inherited. */
export function runningFlags(
  { inherited }: KubernetesSpec,
  node: Node,
  component: Component,
  forgotten: readonly string[],
): Strings {
  const own = Object.values(node.inherited?.controlPlane?.amendments[component].flags ?? {});
  const all = { ...inherited?.running[component].flags, ...flagsOf(own.flatMap((words) => words ?? [])) };
  return placed(
    Object.fromEntries(Object.entries(all).filter(([name]) => !forgotten.includes(name))),
    node.observed.spec.address,
  );
}
