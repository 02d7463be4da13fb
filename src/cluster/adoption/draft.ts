import { type Legacy, undigested } from "../../engine/legacy.ts";
import { refuseIfAny } from "../../errors.ts";
import type { HostFacts } from "../../host/facts.ts";
import { type HostRecord, marks } from "../../host/record.ts";
import type { Variables } from "../../inventory/types.ts";
import type { Strings } from "../../spec/cluster.ts";
import type { Fleet, Survey } from "../fleet.ts";
import type { RecordedCluster } from "../recorded.ts";
import { parts } from "./parts.ts";
import { sortSettings } from "./settings.ts";

/** The hosts as they will be once they are adopted. */
export interface Adoption extends Survey {
  /** By host: the settings as they run. */
  readonly running: ReadonlyMap<string, Variables>;
  /** By host: what its ledger and its marks gain. */
  readonly entries: ReadonlyMap<string, { readonly claims: readonly string[]; readonly marks: Strings }>;
}

/** Reads what the records need, and refuses a cluster that is not whole or that kubekeel could not keep as it is. */
export async function draftAdoption(fleet: Fleet, survey: Survey, cluster: RecordedCluster): Promise<Adoption> {
  const { hosts, problems } = cluster;
  refuseIfAny(problems);
  const ofParts = await Promise.all(parts.map((part) => part.read({ fleet, hosts })));
  const legacies = new Map(
    [...survey.facts.keys()].map((host) => [host, merge(ofParts.flatMap((part) => part.get(host) ?? []))]),
  );
  refuseIfAny([...legacies.values()].flatMap(({ obstacles = [] }) => obstacles));
  const { common, running, deviations, obstacles } = sortSettings(legacies);
  refuseIfAny(obstacles);

  const formed = [...legacies.values()].flatMap(({ formed: own = [] }) => own.map((part) => [marks.formed(part), ""]));
  const facts = new Map<string, HostFacts>();
  const entries = new Map<string, { claims: readonly string[]; marks: Strings }>();
  for (const [name, own] of survey.facts) {
    const { etcd, node, k3s, claims = [], services = [], marks: more } = legacies.get(name) ?? merge([]);
    const pending = services.map((service) => [marks.inherited(service), undigested]);
    const gained = { ...Object.fromEntries([...formed, ...pending]), ...more };
    const found = hosts.find((host) => host.name === name)?.record;
    // A host that only is a client of etcd runs nothing.
    const idle = { roles: [], layout: { binDir: "", etcdCertDir: "", members: [] } };
    const record = {
      ...(found ?? { ...hosts[0]?.record, ...idle }),
      settings: { defaults: common, owned: [] },
      inherited: { settings: deviations.get(name) ?? {}, etcd, node, k3s },
    } as HostRecord;
    entries.set(name, { claims, marks: gained });
    facts.set(name, {
      ...own,
      record,
      marks: new Map([...own.marks, ...Object.entries<string>(gained)]),
      ownFiles: new Set([...own.ownFiles, ...claims]),
    });
  }
  return { facts, failures: [], running, entries };
}

function merge(legacies: readonly Legacy[]): Legacy {
  const all = <T>(pick: (legacy: Legacy) => readonly T[] | undefined): readonly T[] =>
    legacies.flatMap((legacy) => pick(legacy) ?? []);
  return {
    ...Object.assign({}, ...legacies),
    settings: Object.assign({}, ...legacies.map(({ settings }) => settings)),
    marks: Object.assign({}, ...legacies.map((legacy) => legacy.marks)),
    ownSettings: all(({ ownSettings }) => ownSettings),
    claims: all(({ claims }) => claims),
    services: all(({ services }) => services),
    formed: all(({ formed }) => formed),
    obstacles: all(({ obstacles }) => obstacles),
  };
}
