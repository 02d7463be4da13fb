import type { Problem } from "../errors.ts";

/** Problems in the order found. One that recurs on many hosts is kept once. */
export class Findings {
  readonly #found = new Map<string, { problem: Problem; hosts: Set<string> }>();

  add(...problems: readonly Problem[]): void {
    for (const problem of problems) {
      const key = JSON.stringify([problem.code, problem.at, problem.cause]);
      const entry = this.#found.get(key) ?? { problem, hosts: new Set() };
      if (problem.host !== undefined) entry.hosts.add(problem.host);
      this.#found.set(key, entry);
    }
  }

  list(): Problem[] {
    return [...this.#found.values()].map(({ problem, hosts }) => {
      if (hosts.size < 2) return problem;
      const { host: _, ...shared } = problem;
      // Where a line of a file is at fault, the hosts that happen to read it add nothing.
      return problem.at ? shared : { ...shared, details: [`on ${listHosts([...hosts])}`] };
    });
  }
}

export function listHosts(hosts: readonly string[]): string {
  const shown = hosts.slice(0, 3).join(", ");
  return hosts.length > 3 ? `${shown} and ${hosts.length - 3} more` : shown;
}

export function waiver(variable: string): string {
  return `add ${variable} to kubekeel_ignore`;
}
