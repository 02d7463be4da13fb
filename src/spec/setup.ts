import type { Inventory, Scope, Variables } from "../inventory/types.ts";
import { findBastion } from "./connections.ts";
import { scopeOf } from "./dialect.ts";
import { detectLayout } from "./dialects/detect.ts";
import { type Layout, union } from "./dialects/layout.ts";
import { type ReaderSource, SettingsReader } from "./reader.ts";
import type { VariablesOf } from "./readings.ts";
import { type Survey, surveyOf } from "./survey.ts";
import { audiencesOf } from "./topology.ts";

/** All that is settled before the settings are read: who is in the cluster, and which variables count. */
export interface Setup {
  /** With its run-time groups. */
  readonly inventory: Inventory;
  readonly scope: Scope;
  readonly layout: Layout;
  readonly bastion: string | undefined;
  readonly routeReflectors: readonly string[];
  readonly survey: Survey;
  readonly waived: ReadonlySet<string>;
  /** Without facts. */
  readonly variablesOf: VariablesOf;
}

export function prepare(given: Inventory): Setup {
  const layout = detectLayout(given);
  const { inventory, scope } = scopeOf(given, layout);
  const variablesOf = inventory.variables(scope);
  const routeReflectors = layout.distribution === "kubernetes" ? union(inventory.groups.get("calico_rr") ?? []) : [];
  const bastion = findBastion(inventory);
  const survey = surveyOf(union(audiencesOf(layout).all, routeReflectors, bastion ? [bastion] : []), variablesOf);

  const unwaived = {
    inventory,
    scope,
    layout,
    bastion,
    routeReflectors,
    survey,
    variablesOf,
    waived: new Set<string>(),
  };
  const setup = { ...unwaived, waived: new Set(readerOf(unwaived).get("kubekeel_ignore")) };
  if (routeReflectors.length === 0) return setup;

  const read = readerOf(setup);
  const storesInEtcd = read.get("kube_network_plugin") === "calico" && read.get("calico_datastore") === "etcd";
  return storesInEtcd
    ? { ...setup, layout: { ...layout, etcdClients: union(layout.etcdClients, routeReflectors) } }
    : setup;
}

export function readerOf(setup: Setup, overrides: Partial<ReaderSource> = {}): SettingsReader {
  return new SettingsReader({
    variablesOf: setup.variablesOf,
    audiences: audiencesOf(setup.layout),
    isWanted: (variable) => setup.survey.has(variable) && !setup.waived.has(variable),
    defaults: setup.layout.defaults,
    awaitsFacts: true,
    ...overrides,
  });
}

export function readerWithFacts(
  setup: Setup,
  facts: ReadonlyMap<string, Variables>,
  remembered: Variables,
  { inherited, running }: Pick<ReaderSource, "inherited" | "running"> = {},
): SettingsReader {
  const scope = { defaults: { ...setup.scope.defaults, ...remembered }, facts: (host: string) => facts.get(host) };
  return readerOf(setup, {
    variablesOf: setup.inventory.variables(scope),
    defaults: { ...setup.layout.defaults, ...remembered },
    awaitsFacts: false,
    inherited,
    running,
    unseen: new Set(audiencesOf(setup.layout).all.filter((host) => !facts.has(host))),
  });
}
