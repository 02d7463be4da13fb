import type { Problem, ProblemCode } from "../errors.ts";
import { marks } from "../host/record.ts";
import type { ClusterSource } from "../spec/read.ts";
import type { Survey } from "./fleet.ts";

/** A refused login or an unknown host key is an answer, and a mistake to mend before anything changes. */
const silences: readonly ProblemCode[] = ["host-unreachable", "connection-lost", "timed-out"];

export function isSilence({ code }: Problem): boolean {
  return silences.includes(code);
}

export interface Failures {
  readonly refusals: readonly Problem[];
  /** The hosts that the run can do without, each with why it did not answer. */
  readonly unreachable: readonly Problem[];
}

/** Only a host that holds none of the cluster's state can be done without, unless the command says otherwise, and only once the cluster exists. */
export function sortFailures(
  { facts, failures }: Survey,
  hosts: ClusterSource["hosts"],
  doesWithoutAny = false,
): Failures {
  const rolesOf = new Map(hosts.map(({ name, roles }) => [name, roles]));
  const exists = [...facts.values()].some((own) =>
    [...own.marks.keys()].some((mark) => mark.startsWith(marks.formed(""))),
  );
  const refusals: Problem[] = [];
  const unreachable: Problem[] = [];
  for (const problem of failures) {
    const roles = rolesOf.get(problem.host ?? "");
    const fix = (advice: string): Problem => ({ ...problem, fix: `${problem.fix}; ${advice}` });
    if (!roles || !isSilence(problem)) refusals.push(problem);
    else if (!exists) refusals.push(fix("a cluster is built only once every host has answered"));
    else if (!doesWithoutAny && roles.some((role) => role !== "worker"))
      refusals.push(fix(`bring it back or, ${ifGone}`));
    else unreachable.push({ ...fix(`apply again when it is back or, ${ifGone}`), code: "host-unreachable" });
  }
  return { refusals, unreachable };
}

const ifGone = "if it is gone for good, take it out of the inventory and apply with --prune";
