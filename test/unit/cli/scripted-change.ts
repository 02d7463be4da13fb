// The command's side of `apply` and `reset`, around an operation that only plays events. Its argument is JSON.
import { setTimeout as sleep } from "node:timers/promises";
import { changeVerb } from "../../../src/cli/change.ts";
import { clusterName, yesOrNo } from "../../../src/cli/confirmations.ts";
import { runVerb } from "../../../src/cli/run.ts";
import { exitWhenFlushed, guardOutput } from "../../../src/cli/streams.ts";
import { KubekeelError } from "../../../src/errors.ts";
import { samplePlan } from "./samples.ts";

const { flags = {}, reset, workers = 1, stepMs = 0, stubborn, failOn } = JSON.parse(process.argv[2]);

async function operation({ onEvent, confirm, signal, password, becomePassword }) {
  const plan = samplePlan(workers);
  if (password) plan.notes.push(`lengths ${password.length} and ${becomePassword.length}`);
  onEvent({ type: "connecting", hosts: ["cp1", "cp2"] });
  for (const host of ["cp1", "cp2"]) {
    onEvent({ type: "warning", problem: { code: "swap-enabled", host, cause: "swap is on", fix: "turn it off" } });
    onEvent({ type: "observed", host });
  }
  onEvent({ type: "planned", plan });
  if (!(await confirm(plan))) throw new KubekeelError({ code: "declined", cause: "declined", fix: "none" });

  const problem = { code: "service-failed", host: failOn, cause: "it died", fix: "look", details: ["a journal line"] };
  const runStep = async ({ id, host, summary }) => {
    onEvent({ type: "step-started", id, host, summary });
    onEvent({ type: "step-waiting", id, host, summary, waitingFor: "health" });
    await sleep(stepMs, undefined, stubborn ? {} : { signal });
    const outcome = host === failOn ? { type: "step-failed", problem } : { type: "step-done" };
    onEvent({ ...outcome, id, host, summary, durationMs: stepMs });
  };
  await Promise.all(plan.steps.map(runStep));
  const failed = plan.steps.filter(({ host }) => host === failOn).length;
  onEvent({ type: "finished", done: plan.steps.length - failed, failed, notRun: 0, durationMs: 1500 });
  if (failed > 0) throw new KubekeelError(problem);
}

guardOutput();
await exitWhenFlushed(await runVerb(async () => changeVerb(operation, reset ? clusterName : yesOrNo), flags));
