import { compareReleases, minorOf } from "../../artifacts/upgrade-paths.ts";
import type { WantedFile } from "../../engine/wanted-files.ts";
import type { Raise } from "../../etcd/rebuild-actions.ts";
import { marks } from "../../host/record.ts";
import { mark } from "./marks.ts";
import type { Restoring } from "./restore.ts";

// A watcher may have seen any revision up to the disaster, and misses changes in silence if the restored one is lower.

/** A billion is a week of a very busy cluster's writes. */
const margin = { least: 1_000_000_000, perSecond: 1_000 };

export function canBump(version: string): boolean {
  return compareReleases(version, minorOf(version) === 4 ? "3.4.27" : "3.5.10") >= 0;
}

export function noteNoBump(version: string): string {
  return `etcd ${version} cannot raise the revision, so restart every client that watches, any kubelet and kube-proxy too: it would miss changes.`;
}

/** An earlier restore may have left the cluster far ahead of this backup, so the margin counts from there. */
export function raiseOf({ hosts, backup: { manifest }, now }: Restoring): Raise {
  const ageSeconds = Math.max(0, Math.round((now - Date.parse(manifest?.created ?? "")) / 1000)) || 0;
  const earlier = hosts.map(({ facts }) => Number(facts.marks.get(marks.raised))).filter(Number.isSafeInteger);
  return {
    by: margin.least + margin.perSecond * ageSeconds,
    floor: Math.max(0, ...earlier),
    saved: manifest?.store.revision,
  };
}

export function raisedMark(restoring: Restoring): WantedFile {
  const { by, floor, saved = 0 } = raiseOf(restoring);
  return mark(marks.raised, String(Math.max(floor, saved) + by));
}
