import type { Origin } from "../../errors.ts";
import { type Data, Dict, isEmpty, keyText, kindOf, type Scalar } from "../data.ts";
import { invalid } from "../failures.ts";
import type { Group } from "../graph.ts";
import { type Document, layerOf } from "../layer.ts";
import { portLayer, type Source } from "./source.ts";

interface Reading extends Source {
  readonly secret?: boolean;
}

/** Reads the tree of `hosts`, `vars` and `children` that a YAML or JSON inventory is. */
export function readYamlInventory(groups: Dict, { secret }: Document, source: Source): void {
  const reading = { ...source, secret };
  for (const [name, body] of groups) readGroup(name, body, placeOf(groups, name, source), reading);
}

function placeOf(dict: Dict, key: Scalar, { file }: Source): Origin {
  return { file, line: dict.lines.get(key) };
}

function nameOf(key: Scalar, what: string, at: Origin): string {
  if (typeof key === "string" && key !== "") return key;
  throw invalid(at, `the name of a ${what} is ${key === "" ? "empty" : kindOf(key)}`, "write a name, in quotes");
}

function skip(at: Origin, cause: string, { warnings }: Reading): void {
  warnings.push({
    code: "inventory-invalid",
    at,
    cause,
    fix: "a group is a mapping of `hosts`, `vars` and `children`",
  });
}

function readGroup(key: Scalar, body: Data, at: Origin, reading: Reading): Group | undefined {
  if (body !== null && !(body instanceof Dict)) {
    skip(at, `${keyText(key)} is skipped, since it is ${kindOf(body)} and not a group`, reading);
    return reading.graph.groups.get(keyText(key));
  }
  const group = reading.graph.addGroup(nameOf(key, "group", at));
  if (body === null) return group;

  for (const [section, content] of body) {
    const place = placeOf(body, section, reading);
    if (content === null) continue;
    if (section === "hosts") {
      readHosts(entriesOf(section, content, place), group, reading);
    } else if (section === "children") {
      readChildren(entriesOf(section, content, place), group, reading);
    } else if (section === "vars") {
      reading.graph.setGroupVariables(group, layerOf(entriesOf(section, content, place), reading));
    } else {
      skip(place, `the key ${keyText(section)} of the group ${group.name} is skipped`, reading);
    }
  }
  return group;
}

/** A lone name stands for a mapping with that one key. */
function entriesOf(section: string, content: Data, at: Origin): Dict {
  if (content instanceof Dict) return content;
  if (typeof content !== "string") {
    throw invalid(
      at,
      `\`${section}\` is ${kindOf(content)}, not a mapping`,
      "write each entry as `name:`, with no dash",
    );
  }
  const entries = new Dict();
  entries.put(content, null, at.line);
  return entries;
}

function readChildren(children: Dict, parent: Group, reading: Reading): void {
  for (const [name, body] of children) {
    const at = placeOf(children, name, reading);
    const child = readGroup(name, body, at, reading);
    if (child) {
      reading.graph.addChild(parent, child, at);
    } else if (typeof name === "string" && reading.graph.hosts.has(name)) {
      reading.graph.addHost(name, parent, reading.path);
    } else {
      throw invalid(at, `the child ${keyText(name)} is ${kindOf(body)}, not a group`, "list its hosts under `hosts:`");
    }
  }
}

function readHosts(hosts: Dict, group: Group, reading: Reading): void {
  const { graph, patterns, path } = reading;
  for (const [pattern, variables] of hosts) {
    const at = placeOf(hosts, pattern, reading);
    const { names, port } = patterns.expand(nameOf(pattern, "host", at), at);
    if (!(variables instanceof Dict) && !isEmpty(variables)) {
      throw invalid(
        at,
        `the variables of ${pattern} are ${kindOf(variables)}, not a mapping`,
        "write them as `name: value`",
      );
    }
    const layer = variables instanceof Dict ? layerOf(variables, reading) : undefined;
    const ports = portLayer(port, at);
    for (const name of names) {
      const host = graph.addHost(name, group, path, ports);
      if (layer) graph.setHostVariables(host, layer);
    }
  }
}
