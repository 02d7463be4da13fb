import { problemsOf } from "../../../../src/errors.ts";
import { authorityRotation } from "../../../../src/operations/certs-rotate-ca.ts";
import { rotationStages } from "../../../../src/operations/rotation.ts";
import { splitBundle } from "../../../../src/pki/bundle.ts";
import { isSignedBy, parseCertificate } from "../../../../src/pki/parse.ts";
import { isApiUp } from "../api.ts";
import { flagsOf } from "../commands.ts";
import { describeProblems, describeRun } from "../describe.ts";
import type { Part } from "../parts.ts";

export const handlers: Part["handlers"] = (run) => ({
  "await-root-ca": () => run.until("timed-out", () => isApiUp(run.world)),
  "roll-readers"({ paths }) {
    for (const path of paths) if (run.world.objects.has(path)) run.note("rolled", path.replace(/.*\//, ""));
  },
});

const authorities = [
  ["/etc/ssl/etcd/ssl/ca.pem", "/etc/ssl/etcd/ssl/ca-key.pem"],
  ["/etc/kubernetes/pki/ca.crt", "/etc/kubernetes/pki/ca.key"],
  ["/etc/kubernetes/pki/front-proxy-ca.crt", "/etc/kubernetes/pki/front-proxy-ca.key"],
];

export const commands: Part["commands"] = {
  /** `rotate-ca [NAMES] [--stop-after PHASE] [--kill-in PHASE STEP]`, which dies once that step has done something. */
  async "rotate-ca"(cluster, ...words) {
    const after = (flag: string, nth = 1) => (words.includes(flag) ? words[words.indexOf(flag) + nth] : undefined);
    const fleet = await cluster.fleet(flagsOf(words));
    const asked = { names: words.filter((word) => word.endsWith("ca")), stopAfter: after("--stop-after") };
    const planStage = rotationStages(fleet, authorityRotation(fleet, asked));
    const lines: string[] = [];
    try {
      for (let stages = 0; stages < 10; stages++) {
        const { steps, notes, later } = await planStage();
        const phase = /^\w+(?=:)/.exec(notes[0])?.[0].toLowerCase() ?? "finish the phase";
        const killsAfter = (_, step) => phase === after("--kill-in") && step.id === after("--kill-in", 2);
        const { run, failures } = await cluster.perform(fleet, steps, undefined, { killsAfter });
        const outcome = [...describeRun(run), ...describeProblems("failed", failures)];
        lines.push(...outcome.map((line) => `${phase}: ${line}`));
        if (failures.length > 0) return lines;
        if (later.length === 0) return [...lines, ...(await cluster.leftToDo()).map((line) => `FAULT ${line}`)];
      }
      return [...lines, "FAULT it does not end"];
    } catch (error) {
      return [...lines, ...describeProblems("refused", problemsOf(error))];
    }
  },

  /** `age DAYS [leaves]`: every CA has that many days left. With `leaves`, so has each certificate file that one signed. */
  async age({ world }, days, leaves) {
    const { recertify } = await import("../../../../src/pki/issue.ts");
    const anywhere = (path: string) =>
      world
        .all()
        .find((host) => host.read(path))
        ?.read(path);
    const signers = authorities.map((paths) => paths.map(anywhere)).filter(([certificate]) => certificate);
    const made = new Map<string, string>();
    for (const host of world.all()) {
      for (const [path, { mode, content }] of [...host.files]) {
        const [block] = splitBundle(content);
        const parsed = parseCertificate(block);
        const [certificate, key] = signers.find(([one]) => parsed && isSignedBy(parsed, parseCertificate(one))) ?? [];
        if (!certificate || !(parsed.ca || leaves)) continue;
        if (!made.has(block)) made.set(block, await recertify(block, { certificate, key }, Number(days)));
        host.put(path, content.replace(block, made.get(block)), mode);
      }
    }
  },
};
