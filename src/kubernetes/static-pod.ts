import { createHash } from "node:crypto";
import { marks } from "../host/record.ts";
import type { HostState } from "../host/state.ts";
import type { PodAmendments } from "../spec/inheritance/node.ts";
import { manifestPath } from "./layout.ts";

export interface StaticPod {
  /** Also the name of its container, its manifest and the restart that it may be owed. */
  readonly name: string;
  /** What its manifest is rendered from. */
  readonly inputs: string;
  /** Absent for one that kubeadm renders on the host. */
  readonly manifest?: string;
  /** For one that another tool placed. */
  readonly path?: string;
  /** In an adopted cluster: how kubeadm is run, and what is changed in its manifest. */
  readonly rendering?: { readonly folder: string; readonly config: string; readonly amendments?: PodAmendments };
  /** Arguments with which `curl` succeeds once it serves. */
  readonly probe: readonly string[];
}

export function manifestPathOf({ name, path }: StaticPod): string {
  return path ?? manifestPath(name);
}

/** One digest notices changed settings, a manifest edited by hand, and a run that died before the pod was healthy. */
export function podDigest({ inputs }: StaticPod, manifest: string): string {
  return createHash("sha256").update(inputs).update(manifest).digest("hex");
}

export function whyStale(host: HostState, pod: StaticPod): string | undefined {
  const manifest = host.files.get(manifestPathOf(pod));
  if (manifest === undefined) return "it is new";
  return host.facts.marks.get(marks.pod(pod.name)) === podDigest(pod, manifest)
    ? undefined
    : "its settings or its manifest changed";
}
