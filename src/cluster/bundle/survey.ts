import type { Architecture } from "../../artifacts/catalogue.ts";
import { architectures } from "../../engine/program-review.ts";
import { listHosts, refuseIfAny } from "../../errors.ts";
import type { ClusterSpec } from "../../spec/cluster.ts";
import type { Fleet, Survey } from "../fleet.ts";
import { checkOneCluster, recordsOf } from "../identity.ts";
import { resolveSpec, seenIn } from "../resolve.ts";
import type { Platform } from "./contents.ts";

export interface BundleSurvey {
  readonly spec: ClusterSpec;
  readonly platformsOf: (host: string) => readonly Platform[];
}

/**
 * The hosts know their architectures, and the versions that a cluster has kept. A machine that can download often cannot
 * reach them, so none must answer. With `stated` architectures, none is asked.
 */
export async function surveyForBundle(fleet: Fleet, stated: readonly Architecture[]): Promise<BundleSurvey> {
  const { source } = fleet;
  source.check();
  const inInventory = source.architectures();
  const { facts, failures }: Survey = stated.length > 0 ? { facts: new Map(), failures: [] } : await fleet.survey();
  refuseIfAny(checkOneCluster(recordsOf(facts)));
  const spec = await resolveSpec(fleet, seenIn(facts, source.hosts));

  const known = (host: string): Architecture | undefined =>
    architectures[facts.get(host)?.machine ?? ""] ?? inInventory.get(host);
  const ofOthers = [...new Set(source.hosts.flatMap(({ name }) => known(name) ?? []))];
  const assumed = [stated, ofOthers].find(({ length }) => length > 0) ?? (["amd64"] as const);
  const unknown = failures.flatMap(({ host }) => (host && !known(host) ? host : []));
  if (unknown.length > 0) {
    const cause = `${listHosts(unknown)} could not be asked (${failures[0]?.cause}), and ${assumed.join(" or ")} is assumed`;
    const fix = "name the architectures with --arch, or set host_architecture";
    fleet.emit({ type: "warning", problem: { code: "host-unreachable", cause, fix } });
  }
  return {
    spec,
    platformsOf(host) {
      const own = stated.length > 0 ? undefined : known(host);
      return own
        ? [{ architecture: own, glibc: facts.get(host)?.glibc }]
        : assumed.map((architecture) => ({ architecture }));
    },
  };
}
