import { limits } from "../limits.ts";

/** No template can catch this. */
export class OverBudget extends Error {
  readonly limit: number;
  constructor(what: string, limit: number) {
    super(what);
    this.limit = limit;
  }
}

// Rendering is synchronous, so one counter serves every operation without being handed down to each.
let stepsLeft = Number.POSITIVE_INFINITY;

export function withinBudget<T>(render: () => T): T {
  const outer = stepsLeft;
  stepsLeft = limits.templateSteps;
  try {
    return render();
  } finally {
    stepsLeft = outer;
  }
}

/** Call it before the work, wherever a small input can ask for a large result. */
export function spend(steps = 1): void {
  stepsLeft -= Math.max(steps, 0);
  if (!(stepsLeft >= 0)) throw new OverBudget("the template takes too many steps", limits.templateSteps);
}

export function spendOnText(length: number): void {
  spend(length / 16);
}
