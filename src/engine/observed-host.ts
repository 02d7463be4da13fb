import { type Layout, marks } from "../host/record.ts";
import type { HostState } from "../host/state.ts";
import type { HostSpec } from "../spec/cluster.ts";
import type { SystemNeeds } from "./system-review.ts";

/** A host as the planners see it: what it should be, where things belong on it, and what is there. */
export interface ObservedHost extends HostState {
  readonly spec: HostSpec;
  readonly layout: Layout;
  readonly needs: SystemNeeds;
}

export function isOwed({ facts }: HostState, service: string): boolean {
  return facts.marks.has(marks.owed(service));
}

/** The hosts which remember that this part of the cluster has run. */
export function witnessesOf(part: string, hosts: readonly HostState[]): readonly string[] {
  return hosts.filter(({ facts }) => facts.marks.has(marks.formed(part))).map(({ name }) => name);
}
