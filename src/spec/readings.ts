import { isDeepStrictEqual } from "node:util";
import { type Origin, type Problem, problemsOf } from "../errors.ts";
import type { HostVariables, Value } from "../inventory/types.ts";
import { credentialsIn } from "./credentials.ts";
import { waiver } from "./findings.ts";
import { Mismatch } from "./kinds.ts";
import type { Row } from "./settings/setting.ts";

export type VariablesOf = (host: string) => HostVariables;

/** What the inventory gives a host for one setting. It has either a value or a problem. */
export interface Reading {
  /** The name that it was set under. */
  readonly variable: string;
  readonly origin: Origin | undefined;
  readonly secret: boolean;
  readonly value?: unknown;
  readonly problem?: Problem;
}

type Expectation = Pick<Row, "kind" | "secret" | "generated">;

/** Reads a setting on each host that sets it under one of the names. Null counts as unset. */
export function readOnHosts(
  names: readonly string[],
  row: Expectation,
  hosts: readonly string[],
  variablesOf: VariablesOf,
): Map<string, Reading> {
  const readings = new Map<string, Reading>();
  for (const variable of names) {
    const readOn = readerOfVariable(variable, row, variablesOf);
    for (const host of hosts) {
      const reading = readings.has(host) ? undefined : readOn(host);
      if (reading) readings.set(host, reading);
    }
  }
  return readings;
}

/** Thousands of hosts in a row share a line of `group_vars`. Unless it holds a template, they share its reading. */
function readerOfVariable(
  variable: string,
  row: Expectation,
  variablesOf: VariablesOf,
): (host: string) => Reading | undefined {
  let last: { origin: Origin; raw: Value | undefined; isPlain: boolean; reading: Reading | undefined } | undefined;

  return (host) => {
    const variables = variablesOf(host);
    const origin = variables.origin(variable);
    if (!origin) return undefined;
    const raw = variables.raw(variable);
    if (last && isSamePlace(origin, last.origin) && (raw === last.raw || isDeepStrictEqual(raw, last.raw))) {
      return last.isPlain ? last.reading : readVariable(variable, row, host, variables);
    }
    // Vaulted text may hold a template too.
    const isPlain = !hasTemplate(JSON.stringify(raw)) && !variables.isSecret(variable);
    last = { origin, raw, isPlain, reading: readVariable(variable, row, host, variables) };
    return last.reading;
  };
}

export function isSamePlace(one: Origin | undefined, other: Origin | undefined): boolean {
  return one?.line === other?.line && one?.file === other?.file;
}

export function hasTemplate(text: string | undefined): boolean {
  return text !== undefined && /\{[{%#]/.test(text);
}

/** Reads one variable, which may be a role default. */
export function readVariable(
  variable: string,
  row: Expectation,
  host: string,
  variables: HostVariables,
): Reading | undefined {
  const origin = variables.origin(variable);
  let secret = row.secret === true || variables.isSecret(variable);
  try {
    const given = variables.get(variable);
    if (given === undefined || given === null) return undefined;
    secret ||= holdsSecret(given, row);
    const value = row.kind.parse(given);
    return value === undefined ? undefined : { variable, origin, secret, value };
  } catch (error) {
    const problem = error instanceof Mismatch ? explain(variable, error, secret) : problemsOf(error)[0];
    if (row.generated && problem.code === "template-needs-password") return undefined;
    return { variable, origin, secret, problem: { ...problem, host, at: problem.at ?? origin } };
  }
}

function holdsSecret(value: Value, { secret }: Expectation): boolean {
  return credentialsIn(value).length > 0 || (secret instanceof RegExp && secret.test(JSON.stringify(value)));
}

function explain(variable: string, mismatch: Mismatch, secret: boolean): Problem {
  const { found, expected, fix, path } = mismatch;
  const subject = variable + path;
  const shown = secret || (typeof found === "object" && found !== null) ? undefined : show(found);
  if (mismatch.unsupported) {
    return {
      code: "setting-unsupported",
      cause: `${subject} is ${shown ?? "set otherwise"}, and kubekeel supports only ${expected}`,
      fix: `change it, or ${waiver(variable)} to get the default`,
    };
  }
  return {
    code: "setting-invalid",
    cause: shown === undefined ? `${subject} is not ${expected}` : `${subject} is ${shown}, not ${expected}`,
    fix: fix ?? `set it to ${expected}`,
  };
}

export function show(value: unknown): string {
  const written = JSON.stringify(value) ?? "unset";
  return written.length > 80 ? `${written.slice(0, 77)}...` : written;
}
