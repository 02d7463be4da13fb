import type { Origin } from "../errors.ts";
import { hasTemplate, isSamePlace, type VariablesOf } from "./readings.ts";

/** Each variable that is set, with at least one host for every place that sets it. */
export type Survey = ReadonlyMap<string, readonly string[]>;

export function surveyOf(hosts: readonly string[], variablesOf: VariablesOf): Survey {
  const found = new Map<string, { last: Origin | undefined; hosts: string[] }>();
  for (const host of hosts) {
    const variables = variablesOf(host);
    for (const name of variables.names()) {
      const origin = variables.origin(name);
      const entry = found.get(name);
      if (!entry) found.set(name, { last: origin, hosts: [host] });
      // Without a line, as in a script's output, hosts with one origin may still differ.
      else if (origin?.line === undefined || !isSamePlace(origin, entry.last)) {
        entry.last = origin;
        entry.hosts.push(host);
      }
    }
  }
  return new Map([...found].map(([name, entry]) => [name, entry.hosts]));
}

/** The variables that the roots' templates name, directly or through others. */
export function referredToBy(roots: Iterable<string>, survey: Survey, variablesOf: VariablesOf): Set<string> {
  const referred = new Set<string>();
  const pending = new Set(roots);
  for (const name of pending) {
    const written = (survey.get(name) ?? []).map((host) => JSON.stringify(variablesOf(host).raw(name)));
    const expressions = written.filter(hasTemplate).flatMap((text) => text.split(/\{[{%]/).slice(1));
    const words = expressions.flatMap((text) => text.split(/[}%]\}/, 1)[0]?.match(/\w+/g) ?? []);
    for (const word of words.filter((each) => survey.has(each))) {
      referred.add(word);
      pending.add(word);
    }
  }
  return referred;
}
