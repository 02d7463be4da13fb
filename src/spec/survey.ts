import { hasTemplate, type VariablesOf } from "./readings.ts";

/** Each variable that is set, with one host for every place that sets it. */
export type Survey = ReadonlyMap<string, readonly string[]>;

export function surveyOf(hosts: readonly string[], variablesOf: VariablesOf): Survey {
  const places = new Map<string, Map<string, string>>();
  for (const host of hosts) {
    const variables = variablesOf(host);
    for (const name of variables.names()) {
      const origin = variables.origin(name);
      const place = `${origin?.line}:${origin?.file}`;
      const known = places.get(name) ?? new Map<string, string>();
      if (!known.has(place)) places.set(name, known.set(place, host));
    }
  }
  return new Map([...places].map(([name, known]) => [name, [...known.values()]]));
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
