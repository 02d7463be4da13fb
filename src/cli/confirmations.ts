import type { Plan } from "../engine/events.ts";
import { count } from "./render/text.ts";

/** Both are given the plan as it is printed. */
export interface Confirmation {
  question(plan: Plan): string;
  accepts(answer: string, plan: Plan): boolean;
}

const destructiveSteps = ({ steps }: Plan): number => steps.filter(({ impact }) => impact === "destructive").length;

/** A habitual "y" is not enough for a plan that destroys something. */
export const yesOrNo: Confirmation = {
  question: (plan) =>
    destructiveSteps(plan) > 0
      ? `This plan has ${count(destructiveSteps(plan), "destructive step")}. Type "yes" to apply it: `
      : "Apply this plan? [y/N] ",
  accepts: (answer, plan) => (destructiveSteps(plan) > 0 ? /^yes$/i : /^y(es)?$/i).test(answer),
};

/** For the loss of everything, which may be asked for in the wrong window. */
export const clusterName: Confirmation = {
  question: ({ cluster }) => `This deletes the cluster and etcd's data. Type its name (${cluster}) to go on: `,
  accepts: (answer, { cluster }) => answer === cluster,
};
