import { KubekeelError, type Problem, type ProblemCode } from "../errors.ts";
import { marks } from "../host/record.ts";
import type { ClusterSource } from "../spec/read.ts";
import type { Fleet, Survey } from "./fleet.ts";

/** A refused login or an unknown host key is an answer, and a mistake to mend before anything changes. */
const silences: readonly ProblemCode[] = ["host-unreachable", "connection-lost", "timed-out"];

/** What a host answers, or nothing if it has fallen silent. */
export type UnlessSilent = <R>(host: string, asking: Promise<readonly R[]>) => Promise<readonly R[]>;

export function notingSilence(fleet: Fleet, failures: Problem[]): UnlessSilent {
  return (host, asking) =>
    asking.catch(async (error: unknown) => {
      if (!(error instanceof KubekeelError) || !silences.includes(error.code)) throw error;
      failures.push({ ...error.problems[0], host });
      await fleet.drop(host);
      return [];
    });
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
    if (!roles || !silences.includes(problem.code)) refusals.push(problem);
    else if (!exists) refusals.push(fix("a cluster is built only once every host has answered"));
    else if (!doesWithoutAny && roles.some((role) => role !== "worker"))
      refusals.push(fix(`bring it back or, ${ifGone}`));
    else unreachable.push({ ...fix(`apply again when it is back or, ${ifGone}`), code: "host-unreachable" });
  }
  return { refusals, unreachable };
}

const ifGone = "if it is gone for good, take it out of the inventory and apply with --prune";
