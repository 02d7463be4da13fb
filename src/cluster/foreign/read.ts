import { type Reader, readInRounds } from "../../engine/recognition.ts";
import { type Problem, refuseIfAny } from "../../errors.ts";
import type { HostFacts } from "../../host/facts.ts";
import { findRunning } from "../../host/processes.ts";
import { marks, recordFormat } from "../../host/record.ts";
import type { Fleet, Survey } from "../fleet.ts";
import { type RecordedCluster, type RecordedHost, readRecords } from "../recorded.ts";
import { probeRecordedEtcd } from "../recorded-etcd.ts";
import { checkOneForeignCluster, foreignClusterId } from "./identity.ts";
import { type Found, recogniseHost, rolesOf } from "./recognise.ts";

/** For the commands that change nothing: the cluster, whichever tool built it. */
export async function readAnyCluster(fleet: Fleet, only?: ReadonlySet<string>): Promise<RecordedCluster> {
  const survey = await fleet.survey(undefined, only);
  return (await readForeignCluster(fleet, survey)) ?? readRecords(fleet, survey);
}

/** Whether something runs on hosts that kubekeel has never touched, or has not finished adopting. */
function mayBeForeign(facts: Survey["facts"]): boolean {
  const all = [...facts.values()];
  if (all.some((host) => host.marks.has(marks.adopting))) return true;
  return (
    all.some(({ runsServices }) => runsServices) && !all.some(({ record, ownFiles }) => record || ownFiles.size > 0)
  );
}

/**
 * The cluster that another tool has built on these hosts, if one has, with the records that they would have. It writes
 * nothing, and refuses a layout that it does not understand.
 */
export async function readForeignCluster(
  fleet: Fleet,
  { facts, failures }: Survey,
): Promise<RecordedCluster | undefined> {
  if (!mayBeForeign(facts)) return undefined;
  const drafts = (await fleet.each([...facts], ([name, own]) => readHost(fleet, name, own))).flat();
  if (drafts.length === 0) return undefined;
  refuseIfAny(drafts.flatMap(({ found }) => found?.problems ?? []));

  const { clusters } = await probeRecordedEtcd(drafts, fleet.channels, Date.now());
  refuseIfAny(checkOneForeignCluster(drafts, clusters));
  const id = foreignClusterId(fleet.source.name, drafts, clusters);
  const hosts = drafts.map((host) => ({
    ...host,
    record: { ...host.record, cluster: { ...host.record.cluster, id } },
  }));
  const listed = fleet.source.hosts.filter(({ name }) => facts.has(name));
  const idle = listed.flatMap(({ name, roles }): readonly Problem[] => {
    const { layout } = hosts.find((host) => host.name === name)?.record ?? {};
    const lacking = [
      roles.includes("etcd") && !layout?.k3s && !layout?.members.length && "member of etcd",
      roles.includes("control-plane") && !(layout && rolesOf(layout).includes("control-plane")) && "API server",
      roles.includes("worker") && !layout?.node && !layout?.k3s && "kubelet",
    ].filter(Boolean);
    const cause = `it runs no ${lacking.join(" and no ")}, though the inventory gives it that role`;
    const fix = "start it again, or correct the inventory";
    return lacking.length > 0 ? [{ code: "service-failed", host: name, cause, fix }] : [];
  });
  return { hosts, problems: [...failures, ...idle] };
}

async function readHost(fleet: Fleet, name: string, facts: HostFacts): Promise<readonly RecordedHost[]> {
  // A host that an interrupted `adopt` has finished with was not asked what it runs.
  if (!facts.runsServices && !facts.record) return [];
  const { source, signal } = fleet;
  const connection = fleet.connectionTo(name);
  const running = await findRunning(connection, { signal });
  const listing = {
    distribution: source.distribution,
    roles: source.hosts.find((one) => one.name === name)?.roles ?? [],
  };

  const recognise = (reader: Reader): Found | undefined => recogniseHost(reader, running, listing, Date.now());
  const { state, result: found } = await readInRounds(connection, facts, recognise, { signal });
  if (!found) return [];
  const { layout } = found;
  const cluster = { id: "", name: source.name, distribution: source.distribution };
  const settings = { defaults: {}, owned: [] };
  return [{ ...state, found, record: { format: recordFormat, cluster, roles: rolesOf(layout), layout, settings } }];
}
