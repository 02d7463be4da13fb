import { predecessorsOf, type Step } from "../../../src/engine/step.ts";
import type { Problem } from "../../../src/errors.ts";
import type { Run } from "./run.ts";

/** Harmless steps by kind. Then snapshots and disruptive steps, each with the nearest such steps that it waits for. */
export function describeSteps(steps: readonly Step<unknown>[]): string[] {
  if (steps.length === 0) return ["no steps"];
  const ancestors = new Map<string, Set<string>>();
  for (const step of steps) {
    ancestors.set(step.id, new Set(predecessorsOf(step).flatMap((id) => [id, ...ancestors.get(id)])));
  }
  const weighty = steps.filter(({ id, impact }) => impact !== "none" || id.startsWith("snapshot"));

  const harmless = new Map<string, string[]>();
  for (const { id } of steps.filter((step) => !weighty.includes(step))) {
    const [kind, ...host] = id.split(":");
    harmless.set(kind, [...(harmless.get(kind) ?? []), ...host]);
  }
  const ordered = weighty.map(({ id, outage }) => {
    const before = weighty.map((step) => step.id).filter((other) => ancestors.get(id).has(other));
    const nearest = before.filter((one) => !before.some((other) => ancestors.get(other).has(one)));
    return `${id}${outage ? " (outage)" : ""}${nearest.length > 0 ? `  after ${nearest.join(" ")}` : ""}`;
  });
  return [...[...harmless].map(([kind, hosts]) => [kind, ...hosts.sort()].join(" ")).sort(), ...ordered];
}

export function describeRun({ effects, rules }: Run): string[] {
  const lines = [...effects].map(([effect, subjects]) => `${effect} ${subjects.toSorted().join(" ")}`).sort();
  return [...(lines.length > 0 ? lines : ["no service touched"]), ...rules.breaches.map((line) => `FAULT ${line}`)];
}

export function describeProblems(verdict: string, problems: readonly Problem[]): string[] {
  const lines = problems.map(({ code, host, cause }) =>
    code === "internal" ? `FAULT ${cause}` : `${verdict} ${code}${host ? ` on ${host}` : ""}`,
  );
  return [...new Set(lines)];
}
