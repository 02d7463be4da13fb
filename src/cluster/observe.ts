import { randomBytes } from "node:crypto";
import type { Intent } from "../engine/intent.ts";
import type { ObservedHost } from "../engine/observed-host.ts";
import { KubekeelError, type Problem, refuseIfAny } from "../errors.ts";
import type { Roster } from "../etcd/membership/roster.ts";
import { probeEtcd } from "../etcd/observe.ts";
import { type EtcdReview, reviewEtcd } from "../etcd/review.ts";
import { ansibleFacts } from "../host/ansible-facts.ts";
import type { HostFacts } from "../host/facts.ts";
import { examineHost } from "../host/state.ts";
import { type K3sHealth, probeK3s } from "../k3s/observe.ts";
import { type K3sReview, reviewK3s } from "../k3s/review.ts";
import { type KubernetesHealth, probeKubernetes } from "../kubernetes/observe.ts";
import { tracesInNodes } from "../kubernetes/plan/strays.ts";
import { type KubernetesReview, reviewKubernetes } from "../kubernetes/review.ts";
import type { ClusterSpec } from "../spec/cluster.ts";
import { checkChanges } from "./changes.ts";
import { type Departed, tracesInEtcd, tracesInK3s, visitDeparted } from "./departed.ts";
import type { Fleet } from "./fleet.ts";
import { designHosts } from "./hosts.ts";
import { checkOneCluster, checkSameCluster, recordsOf, rememberedBy } from "./identity.ts";
import { findLeavers, type Leaver } from "./leavers.ts";
import type { Finding } from "./preflight/finding.ts";
import { checkFit, firewallQuestions } from "./preflight/fit.ts";
import { checkPlatforms } from "./preflight/platform.ts";
import { checkReach } from "./preflight/reach.ts";
import { resolveSpec } from "./resolve.ts";
import { sortFailures } from "./unreachable.ts";

/** All that the planners are given. */
export interface Observation {
  readonly spec: ClusterSpec;
  /** The hosts' own, or a new one if they have none. */
  readonly clusterId: string;
  /** Those that answered. `spec` has the others too. */
  readonly hosts: readonly ObservedHost[];
  /** Of those, the ones within `--limit`. */
  readonly chosen: ReadonlySet<string>;
  /** The hosts within `--limit` that did not answer, and that the run can do without. */
  readonly unreachable: readonly Problem[];
  readonly intent: Intent;
  readonly prune: boolean;
  /** With `prune`: the hosts that the cluster knows and the inventory does not. */
  readonly departed: readonly Departed[];
  readonly leavers: readonly Leaver[];
  readonly etcd: { readonly review: EtcdReview; readonly rosters: readonly Roster[] };
  readonly kubernetes?: { readonly review: KubernetesReview; readonly health: KubernetesHealth };
  readonly k3s?: { readonly review: K3sReview; readonly health: K3sHealth };
}

/** Looks at every host, and refuses with all that it finds wrong in one report. It changes nothing. */
export async function observeCluster(
  fleet: Fleet,
  lockHolder?: string,
  asked: Intent | ((spec: ClusterSpec) => Intent) = {},
): Promise<Observation> {
  fleet.source.check();
  const survey = await fleet.survey(lockHolder);
  const { facts } = survey;
  const { refusals, unreachable } = sortFailures(survey, fleet.source.hosts);
  const records = recordsOf(facts);
  const findings: Finding[] = [
    ...refusals,
    ...unreachable.map((problem) => ({ ...problem, onlyWarns: true })),
    ...checkOneCluster(records),
    ...checkPlatforms(facts, fleet.source.hosts),
  ];
  if (refusals.length > 0 || findings.some(({ code }) => code === "rival-clusters")) report(fleet, findings);

  try {
    const remembered = rememberedBy(records);
    const spec = await resolveSpec(fleet, {
      facts: new Map([...facts].map(([host, own]) => [host, ansibleFacts(own)])),
      remembered,
    });
    refuseIfAny(checkSameCluster(spec, records));
    const intent = typeof asked === "function" ? asked(spec) : asked;
    const hosts = await examineHosts(fleet, spec, facts);
    findings.push(...spec.warnings.map((problem) => ({ ...problem, onlyWarns: true })));
    findings.push(...checkFit(spec, hosts), ...(await checkReach(fleet, spec, hosts)));
    refuseIfAny(checkChanges(spec, hosts));

    const now = Date.now();
    const etcd = reviewEtcd(spec, hosts, now, intent);
    const { prune } = fleet;
    const kubernetes = spec.kubernetes && reviewKubernetes(spec, spec.kubernetes, hosts, now, prune, intent);
    const k3s = spec.k3s && reviewK3s(spec.k3s, hosts, now);
    report(fleet, findings.splice(0));
    const [rosters, kubernetesHealth, k3sHealth] = await Promise.all([
      probeEtcd(etcd, fleet.channels),
      kubernetes && probeKubernetes(kubernetes, fleet.channels),
      k3s && probeK3s(k3s, fleet.channels),
    ]);
    const clusterId = [...records.values()][0]?.cluster.id ?? randomBytes(8).toString("hex");
    const census = {
      found: kubernetesHealth?.objects?.nodes ?? k3sHealth?.nodes,
      listed: (spec.kubernetes ?? spec.k3s)?.nodes ?? [],
      leavers: [],
    };
    const traces = [...tracesInEtcd(rosters), ...tracesInNodes(census), ...tracesInK3s(k3sHealth)].filter(
      ({ name }) => !unreachable.some(({ host }) => host === name),
    );
    const departed = prune ? await visitDeparted(fleet, hosts, traces, { clusterId, lockHolder }) : [];
    return {
      spec,
      clusterId,
      intent,
      prune,
      departed,
      leavers: findLeavers(hosts, departed),
      hosts,
      chosen: new Set([...fleet.chosen].filter((host) => facts.has(host))),
      unreachable: unreachable.filter(({ host = "" }) => fleet.chosen.has(host)),
      etcd: { review: etcd, rosters },
      kubernetes: kubernetes && kubernetesHealth && { review: kubernetes, health: kubernetesHealth },
      k3s: k3s && k3sHealth && { review: k3s, health: k3sHealth },
    };
  } catch (error) {
    if (error instanceof KubekeelError) report(fleet, [...error.problems, ...findings]);
    throw error;
  }
}

async function examineHosts(
  fleet: Fleet,
  spec: ClusterSpec,
  facts: ReadonlyMap<string, HostFacts>,
): Promise<readonly ObservedHost[]> {
  const hosts = await fleet.each(designHosts(spec), async ({ questions, ...design }) => {
    const own = facts.get(design.spec.name);
    if (!own) return [];
    const asked = [...questions(own), firewallQuestions];
    const state = await examineHost(fleet.connectionTo(design.spec.name), own, asked, { signal: fleet.signal });
    return [{ ...state, ...design }];
  });
  return hosts.flat();
}

function report({ emit }: Fleet, findings: readonly Finding[]): void {
  const refusals: Problem[] = [];
  for (const { onlyWarns, ...problem } of findings) {
    if (onlyWarns) emit({ type: "warning", problem });
    else refusals.push(problem);
  }
  refuseIfAny(refusals);
}
