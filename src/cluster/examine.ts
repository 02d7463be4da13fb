import { randomBytes } from "node:crypto";
import type { ObservedHost } from "../engine/observed-host.ts";
import { KubekeelError, type Problem, refuseIfAny } from "../errors.ts";
import type { HostFacts } from "../host/facts.ts";
import type { HostRecord } from "../host/record.ts";
import { examineHost } from "../host/state.ts";
import type { ClusterSpec } from "../spec/cluster.ts";
import type { Adoption } from "./adoption/draft.ts";
import { checkChanges } from "./changes.ts";
import type { Fleet, Survey } from "./fleet.ts";
import { refuseIfForeign } from "./foreign/refusal.ts";
import { designHosts, type HostDesign } from "./hosts.ts";
import { checkOneCluster, checkSameCluster, recordsOf } from "./identity.ts";
import type { Finding } from "./preflight/finding.ts";
import { checkFit, firewallQuestions } from "./preflight/fit.ts";
import { checkPlatforms } from "./preflight/platform.ts";
import { checkReach } from "./preflight/reach.ts";
import { checkVirtualIp } from "./preflight/virtual-ip.ts";
import { resolveSpec, seenIn } from "./resolve.ts";
import { notingSilence, sortFailures, type UnlessSilent } from "./unreachable.ts";

/** The hosts as they are, beside what the inventory wants of them. No service has been asked yet. */
export interface Examination {
  readonly spec: ClusterSpec;
  /** The hosts' own, or a new one if they have none. */
  readonly clusterId: string;
  /** Those that answered. `spec` has the others too. */
  readonly hosts: readonly ObservedHost[];
  /** Of those, the ones within `--limit`. */
  readonly chosen: ReadonlySet<string>;
  /** The hosts within `--limit` that did not answer, and that the run can do without. */
  readonly unreachable: readonly Problem[];
}

export interface ExamineOptions {
  readonly lockHolder?: string;
  /** Members and control-plane hosts, too, may be silent. */
  readonly doesWithoutAny?: boolean;
  /** A backup's record, for hosts that remember nothing themselves. */
  readonly saved?: HostRecord;
  /** In place of the hosts' own facts: those that they will have once they are adopted. */
  readonly adoption?: Adoption;
}

/** Refuses with all that is wrong with the hosts, and all that `judge` refuses, in one report. */
export async function examineCluster<T>(
  fleet: Fleet,
  options: ExamineOptions,
  judge: (examination: Examination) => T,
): Promise<T> {
  fleet.source.check();
  const { adoption } = options;
  const survey = adoption ?? (await fleet.survey(options.lockHolder));
  if (!adoption) await refuseIfForeign(fleet, survey);
  return examineSurveyed(fleet, survey, options, judge);
}

async function examineSurveyed<T>(
  fleet: Fleet,
  survey: Survey,
  options: ExamineOptions,
  judge: (examination: Examination) => T,
): Promise<T> {
  const { adoption } = options;
  const { facts } = survey;
  const { refusals, unreachable } = sortFailures(survey, fleet.source.hosts, options.doesWithoutAny);
  const records = recordsOf(facts);
  const findings: Finding[] = [
    ...refusals,
    ...unreachable.map((problem) => ({ ...problem, onlyWarns: true })),
    ...checkOneCluster(records),
    ...checkPlatforms(facts, fleet.source.hosts),
  ];
  if (refusals.length > 0 || findings.some(({ code }) => code === "rival-clusters")) report(fleet, findings);

  try {
    const spec = await resolveSpec(fleet, {
      ...seenIn(facts, fleet.source.hosts, options.saved),
      running: adoption?.running,
    });
    refuseIfAny(checkSameCluster(spec, records));
    const failures: Problem[] = [];
    const unlessSilent = notingSilence(fleet, failures);
    const hosts = await examineHosts(fleet, spec, facts, unlessSilent);
    const ofReach = failures.length > 0 ? [] : await checkReach(fleet, spec, hosts, unlessSilent);
    if (failures.length > 0) {
      // A host that hangs now counts as one that never answered, which may give another spec.
      const answering = new Map([...facts].filter(([name]) => !failures.some(({ host }) => host === name)));
      return examineSurveyed(fleet, { facts: answering, failures: [...survey.failures, ...failures] }, options, judge);
    }
    findings.push(...spec.warnings.map((problem) => ({ ...problem, onlyWarns: true })));
    findings.push(...checkFit(spec, hosts), ...ofReach, ...(await checkVirtualIp(fleet, spec.virtualIp, hosts)));
    // What a foreign host told of itself has gaps, and the spec for adopting it says what runs.
    if (!adoption) refuseIfAny(checkChanges(spec, hosts));
    const verdict = judge({
      spec,
      hosts,
      clusterId: [...records.values()][0]?.cluster.id ?? randomBytes(8).toString("hex"),
      chosen: new Set([...fleet.chosen].filter((host) => facts.has(host))),
      unreachable: unreachable.filter(({ host = "" }) => fleet.chosen.has(host)),
    });
    report(fleet, findings.splice(0));
    return verdict;
  } catch (error) {
    if (error instanceof KubekeelError) report(fleet, [...error.problems, ...findings]);
    throw error;
  }
}

async function examineHosts(
  fleet: Fleet,
  spec: ClusterSpec,
  facts: ReadonlyMap<string, HostFacts>,
  unlessSilent: UnlessSilent,
): Promise<readonly ObservedHost[]> {
  const examine = async ({ questions, ...design }: HostDesign): Promise<readonly ObservedHost[]> => {
    const own = facts.get(design.spec.name);
    if (!own) return [];
    const asked = [...questions(own), firewallQuestions];
    return [
      { ...(await examineHost(fleet.connectionTo(design.spec.name), own, asked, { signal: fleet.signal })), ...design },
    ];
  };
  return (await fleet.each(designHosts(spec), (design) => unlessSilent(design.spec.name, examine(design)))).flat();
}

function report({ emit }: Fleet, findings: readonly Finding[]): void {
  const refusals: Problem[] = [];
  for (const { onlyWarns, ...problem } of findings) {
    if (onlyWarns) emit({ type: "warning", problem });
    else refusals.push(problem);
  }
  refuseIfAny(refusals);
}
