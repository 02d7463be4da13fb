import { isDeepStrictEqual } from "node:util";
import { digestOf, fromYaml, overlay, toYaml } from "./documents.ts";

type Pod = {
  readonly metadata?: { readonly labels?: object; readonly annotations?: Readonly<Record<string, unknown>> };
  readonly spec?: object;
};

const stamp = "kubekeel/replaces";

/**
 * What to write so that a static pod starts anew. If it `isSame` to the kubelet, its container must be stopped. The kubelet
 * counts that as a crash, and from the second on waits ever longer, up to five minutes. So a pod that `hasRestarted`
 * is made another pod instead. Its `containers` may include those of former pods. Pure.
 */
export function nextManifest(
  wanted: string,
  found: string | undefined,
  { containers, hasRestarted }: { readonly containers: readonly string[]; readonly hasRestarted: boolean },
): { readonly manifest: string; readonly isSame: boolean } {
  const [[pod = {}], [present = {}]] = [parsePod(wanted), parsePod(found)];
  if (found === undefined || !isDeepStrictEqual(essenceOf(pod), essenceOf(present)))
    return { manifest: wanted, isSame: false };
  const former = present.metadata?.annotations?.[stamp];
  const next = hasRestarted ? digestOf(containers) : former;
  if (next === former) return { manifest: former === undefined ? wanted : found, isSame: true };
  return { manifest: toYaml(overlay(pod, { metadata: { annotations: { [stamp]: next } } })), isSame: false };
}

function parsePod(text: string | undefined): readonly Pod[] {
  return fromYaml<Pod>(text, { version: "1.1" });
}

/** What the kubelet tells one pod from another by, but for the stamp. */
function essenceOf({ metadata, spec }: Pod): unknown {
  return [
    metadata?.labels,
    Object.fromEntries(Object.entries(metadata?.annotations ?? {}).filter(([name]) => name !== stamp)),
    spec,
  ];
}
