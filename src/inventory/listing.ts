import { compareText, type Data, isList, keyText, Timestamp, Unsafe, Vaulted } from "./data.ts";
import type { Graph } from "./graph.ts";
import type { Layer } from "./layer.ts";
import type { HostDefinitions } from "./precedence.ts";
import type { InventoryListing, ListedGroup, Value, Variables } from "./types.ts";

/** Ansible sets these itself, and leaves them out of a listing even where the inventory sets them too. */
const internalNames = new Set(
  `ansible_async_path ansible_collection_name ansible_config_file ansible_dependent_role_names ansible_diff_mode
  ansible_facts ansible_forks ansible_inventory_sources ansible_limit ansible_play_batch ansible_play_hosts
  ansible_play_hosts_all ansible_play_role_names ansible_playbook_python ansible_role_name ansible_role_names
  ansible_run_tags ansible_skip_tags ansible_verbosity ansible_version inventory_dir inventory_file inventory_hostname
  inventory_hostname_short groups group_names hostvars playbook_dir play_hosts role_name role_names role_path
  role_uuid`.split(/\s+/),
);

type Entry = readonly [string, Value];

/** What `ansible-inventory --list` prints for these hosts, with its sorted keys. */
export function listInventory(
  graph: Graph,
  definitions: ReadonlyMap<string, HostDefinitions>,
  hosts: readonly string[],
): InventoryListing {
  const chosen = new Set(hosts);
  const groups: [string, ListedGroup][] = [];
  for (const group of graph.groups.values()) {
    const members =
      group === graph.all ? [] : [...group.hosts].map(({ name }) => name).filter((name) => chosen.has(name));
    const children = [...group.children.keys()].map(({ name }) => name);
    const listed = { ...(children.length > 0 && { children }), ...(members.length > 0 && { hosts: members }) };
    if (group.name !== "_meta" && (listed.children || listed.hosts)) groups.push([group.name, listed]);
  }

  const models = new Map<Layer, Map<string, Variables>>();
  const hostvars: [string, Variables][] = [];
  for (const name of hosts.toSorted()) {
    const set = definitions.get(name);
    const variables = set && listVariables(set, models);
    if (variables) hostvars.push([name, variables]);
  }
  const _meta = { hostvars: Object.fromEntries(hostvars), profile: "inventory_legacy" };
  return { _meta, ...sortedObject(groups) };
}

/** Hosts of the same groups that set the same names are copies of one sorted object, which is much the faster way. */
function listVariables(
  { inherited, own }: HostDefinitions,
  models: Map<Layer, Map<string, Variables>>,
): Variables | undefined {
  const ofGroups = models.get(inherited) ?? new Map<string, Variables>();
  models.set(inherited, ofGroups);
  const names = [...own.keys()].join("\0");
  let model = ofGroups.get(names);
  if (!model) {
    const entries = [...entriesOf(inherited), ...entriesOf(own)];
    if (entries.length === 0) return undefined;
    model = sortedObject(entries);
    ofGroups.set(names, model);
  }
  const variables = { ...model };
  own.forEach(({ value }, name) => {
    if (!internalNames.has(name)) variables[name] = listedValue(value);
  });
  return variables;
}

function entriesOf(layer: Layer): Entry[] {
  const entries: Entry[] = [];
  for (const [name, { value }] of layer) {
    if (!internalNames.has(name)) entries.push([name, listedValue(value)]);
  }
  return entries;
}

function listedValue(data: Data): Value {
  if (typeof data === "bigint") return Number(data);
  if (data === null || typeof data !== "object") return data;
  if (data instanceof Vaulted) return { __ansible_vault: data.ciphertext };
  if (data instanceof Unsafe) return { __ansible_unsafe: data.text };
  if (data instanceof Timestamp) return data.iso;
  if (isList(data)) return data.map(listedValue);
  return sortedObject([...data].map(([key, item]) => [keyText(key), listedValue(item)]));
}

function byKey(a: readonly [string, unknown], b: readonly [string, unknown]): number {
  return compareText(a[0], b[0]);
}

function sortedObject<T>(entries: (readonly [string, T])[]): Record<string, T> {
  return Object.fromEntries(entries.sort(byKey));
}
