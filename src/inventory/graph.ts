import type { Origin } from "../errors.ts";
import type { Data } from "./data.ts";
import { invalid } from "./failures.ts";
import type { Layer } from "./layer.ts";
import { limits, tooLarge } from "./limits.ts";

export interface Host {
  readonly name: string;
  /** The source that first named it; none for a host list. */
  readonly source: string | undefined;
  /** Only those that list it themselves. */
  readonly groups: Group[];
  readonly layers: Layer[];
}

export interface Group {
  readonly name: string;
  readonly hosts: Set<Host>;
  /** Each with the place that made it a child. */
  readonly children: Map<Group, Origin | undefined>;
  readonly parents: Group[];
  readonly layers: Layer[];
  priority: number;
  /** The longest path from `all`; known once the graph is settled. */
  depth: number;
}

/** Hosts and groups, as the sources build them up. Everything keeps the order of first mention. */
export class Graph {
  readonly hosts = new Map<string, Host>();
  readonly groups = new Map<string, Group>();
  readonly all: Group;
  readonly ungrouped: Group;
  readonly #replaceGroupCharacters: boolean;

  constructor(replaceGroupCharacters: boolean) {
    this.#replaceGroupCharacters = replaceGroupCharacters;
    this.all = this.addGroup("all");
    this.ungrouped = this.addGroup("ungrouped");
    this.addChild(this.all, this.ungrouped);
  }

  addGroup(written: string): Group {
    const name = this.#replaceGroupCharacters ? written.replace(/^\p{Nd}|[^\p{L}\p{N}_]/gu, "_") : written;
    let group = this.groups.get(name);
    if (!group) {
      group = { name, hosts: new Set(), children: new Map(), parents: [], layers: [], priority: 1, depth: 0 };
      this.groups.set(name, group);
    }
    return group;
  }

  addChild(parent: Group, child: Group, at?: Origin): void {
    if (parent.children.has(child)) return;
    parent.children.set(child, at);
    child.parents.push(parent);
  }

  /** As in Ansible, a port counts only where the host first appears. */
  addHost(name: string, group: Group, source: string | undefined, port?: Layer): Host {
    let host = this.hosts.get(name);
    if (!host) {
      host = { name, source, groups: [], layers: port ? [port] : [] };
      this.hosts.set(name, host);
    }
    if (!group.hosts.has(host)) {
      group.hosts.add(host);
      host.groups.push(group);
    }
    return host;
  }

  setHostVariables(host: Host, layer: Layer): void {
    if (layer.size === 0) return;
    // Ansible looks a name up among the groups first, so a host's namesake gets its inline variables.
    const namesake = this.groups.get(host.name);
    if (namesake) this.setGroupVariables(namesake, layer);
    else host.layers.push(layer);
  }

  setGroupVariables(group: Group, layer: Layer): void {
    const priority = layer.get("ansible_group_priority");
    if (priority) group.priority = priorityOf(priority.value, priority);
    group.layers.push(priority ? new Map([...layer].filter(([, definition]) => definition !== priority)) : layer);
  }

  /** Hangs loose groups under `all`, sorts out `ungrouped`, and refuses cycles. */
  settle(): void {
    for (const group of this.groups.values()) {
      if (group !== this.all && group.parents.length === 0) this.addChild(this.all, group);
    }
    for (const host of this.hosts.values()) {
      const grouped = host.groups.some((group) => group !== this.all && group !== this.ungrouped);
      if (!grouped) this.addHost(host.name, this.ungrouped, host.source);
      else if (this.ungrouped.hosts.delete(host)) host.groups.splice(host.groups.indexOf(this.ungrouped), 1);
    }
    this.#measureDepths();
  }

  copy(): Graph {
    const copy = new Graph(this.#replaceGroupCharacters);
    for (const { name, source, layers } of this.hosts.values()) {
      copy.hosts.set(name, { name, source, layers, groups: [] });
    }
    for (const group of this.groups.values()) {
      const twin = Object.assign(copy.addGroup(group.name), { layers: group.layers, priority: group.priority });
      for (const host of group.hosts) copy.addHost(host.name, twin, host.source);
    }
    for (const group of this.groups.values()) {
      for (const [child, at] of group.children) copy.addChild(copy.addGroup(group.name), copy.addGroup(child.name), at);
    }
    return copy;
  }

  /** Visits parents before children. What is never reached lies on or below a cycle. */
  #measureDepths(): void {
    const waiting = new Map([...this.groups.values()].map((group) => [group, group.parents.length]));
    const ready = this.all.parents.length === 0 ? [this.all] : [];
    for (const group of ready) {
      waiting.delete(group);
      for (const [child, at] of group.children) {
        child.depth = Math.max(child.depth, group.depth + 1);
        if (child.depth > limits.nesting) throw tooLarge(at, "groups are nested too deeply", limits.nesting);
        const parentsLeft = (waiting.get(child) ?? 0) - 1;
        waiting.set(child, parentsLeft);
        if (parentsLeft === 0) ready.push(child);
      }
    }
    if (waiting.size > 0) refuseCycle(new Set(waiting.keys()));
  }
}

function refuseCycle(stuck: ReadonlySet<Group>): never {
  const path = new Set<Group>();
  let [group] = stuck;
  while (group && !path.has(group)) {
    path.add(group);
    group = group.parents.find((parent) => stuck.has(parent));
  }
  const upward = [...path];
  const cycle = upward.slice(group ? upward.indexOf(group) : 0).reverse();
  const places = cycle.map((parent, index) => parent.children.get(cycle[index + 1] ?? cycle[0] ?? parent));
  const names = cycle.map(({ name }) => name);
  const shown = names.length > 10 ? [...names.slice(0, 10), "…"] : names;
  throw invalid(
    places.find(Boolean) ?? { file: "inventory" },
    `groups contain each other: ${[...shown, names[0]].join(" > ")}`,
    "remove one of them from the other's children",
  );
}

function priorityOf(value: Data, { file, line }: Origin): number {
  const isNumeric = typeof value === "string" ? /^\s*[+-]?\d+\s*$/.test(value) : typeof value !== "object";
  if (isNumeric && Number.isFinite(Number(value))) return Math.trunc(Number(value));
  throw invalid({ file, line }, "ansible_group_priority is not a whole number", "write one such as 10");
}

/** The hosts of a group and of those below it, breadth first, as Ansible orders them. */
export function hostsOf(group: Group): Host[] {
  const hosts = new Set<Host>();
  const reached = new Set([group]);
  for (const { hosts: own, children } of reached) {
    for (const host of own) hosts.add(host);
    for (const child of children.keys()) reached.add(child);
  }
  return [...hosts];
}

/** The groups of a host and those above them, `all` included. */
export function groupsOf(host: Host): Group[] {
  const reached = new Set(host.groups);
  for (const group of reached) {
    for (const parent of group.parents) reached.add(parent);
  }
  return [...reached];
}
