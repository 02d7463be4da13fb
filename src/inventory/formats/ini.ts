import type { Origin } from "../../errors.ts";
import { invalid, syntaxError } from "../failures.ts";
import type { Group } from "../graph.ts";
import type { Definition } from "../layer.ts";
import { parseLiteral } from "./python-literal.ts";
import { portLayer, type Source } from "./source.ts";

const header = /^\[([^:\]\s]+)(?::(\w+))?\]\s*(?:#.*)?$/;
const childLine = /^([^:\]\s]+)\s*(?:#.*)?$/;
// biome-ignore lint/suspicious/noControlCharactersInRegex: these are the line ends of Python's `splitlines`
const lineEnd = /[\n\v\f\x1c-\x1e\x85\u2028\u2029]/;

/** A group that was mentioned before any section declared it. */
interface Undeclared {
  readonly at: Origin;
  readonly parents: Map<Group, Origin>;
}

export function readIni(text: string, source: Source, secret: boolean): void {
  const { graph, file } = source;
  const undeclared = new Map<string, Undeclared>();
  let group = graph.ungrouped;
  let kind = "hosts";

  let number = 0;
  for (const written of text.split(lineEnd)) {
    number++;
    const line = written.trim();
    if (line === "" || line.startsWith("#") || line.startsWith(";")) continue;
    const at = { file, line: number };
    const section = header.exec(line);
    if (section?.[1]) {
      kind = section[2] ?? "hosts";
      group = openSection(section[1], kind, at, source, undeclared);
    } else if (line.startsWith("[") && line.endsWith("]")) {
      throw syntaxError(
        at,
        "this is not a valid section header",
        "write [group], [group:vars] or [group:children], with no spaces",
      );
    } else if (kind === "hosts") {
      readHostLine(line, at, group, source, secret);
    } else if (kind === "vars") {
      readVariableLine(line, at, group, source, secret);
    } else {
      readChildLine(line, at, group, source, undeclared);
    }
  }

  for (const [name, { at }] of undeclared) {
    throw invalid(
      at,
      `the group ${name} is not defined`,
      `add a [${name}] section, even an empty one, or correct the name`,
    );
  }
}

function openSection(
  name: string,
  kind: string,
  at: Origin,
  { graph }: Source,
  undeclared: Map<string, Undeclared>,
): Group {
  if (kind !== "hosts" && kind !== "vars" && kind !== "children") {
    throw syntaxError(at, `a section cannot be of the kind :${kind}`, "write :vars or :children, in lower case");
  }
  const known = graph.groups.size;
  const group = graph.addGroup(name);
  const mentioned = undeclared.get(group.name);
  if (kind !== "vars") {
    for (const [parent, place] of mentioned?.parents ?? []) graph.addChild(parent, group, place);
    undeclared.delete(group.name);
  } else if (graph.groups.size > known && !mentioned) {
    undeclared.set(group.name, { at, parents: new Map() });
  }
  return group;
}

function readChildLine(
  line: string,
  at: Origin,
  parent: Group,
  { graph }: Source,
  undeclared: Map<string, Undeclared>,
): void {
  const name = childLine.exec(line)?.[1];
  if (name === undefined)
    throw syntaxError(at, "expected the name of a group", "list one group a line under :children");
  const child = graph.groups.get(name);
  if (child) {
    graph.addChild(parent, child, at);
    return;
  }
  const mentioned = undeclared.get(name) ?? { at, parents: new Map() };
  mentioned.parents.set(parent, at);
  undeclared.set(name, mentioned);
}

function readVariableLine(line: string, at: Origin, group: Group, { graph, warnings }: Source, secret: boolean): void {
  const equals = line.indexOf("=");
  if (equals === -1) throw syntaxError(at, "expected key=value", "set one variable a line under :vars, with `=`");
  const name = line.slice(0, equals).trim();
  const written = line.slice(equals + 1).trim();
  const value = parseLiteral(written, at);
  if (value === written && /\s[#;]/.test(written)) {
    const cause = `what looks like a comment is part of the value of ${name}, as it is for Ansible`;
    warnings.push({
      code: "inventory-syntax",
      at,
      cause,
      fix: "move the comment to a line of its own, or quote the value",
    });
  }
  graph.setGroupVariables(group, new Map([[name, { ...at, secret, value }]]));
}

function readHostLine(
  line: string,
  at: Origin,
  group: Group,
  { graph, patterns, path }: Source,
  secret: boolean,
): void {
  const words = splitWords(line, at);
  const pattern = words[0] ?? "";
  if (pattern === "") throw syntaxError(at, "the host's name is empty", "start the line with a host name");
  const { names, port } = patterns.expand(pattern, at);
  if (pattern === "---" || (pattern.endsWith(":") && port === undefined)) {
    throw syntaxError(at, "this looks like YAML, or a port is missing after `:`", "name a YAML inventory *.yml");
  }

  const layer = new Map<string, Definition>();
  for (let index = 1; index < words.length; index++) {
    const word = words[index] ?? "";
    const equals = word.indexOf("=");
    if (equals === -1) {
      // The word itself stays out of the message: it may be half of a password.
      const cause = `word ${index + 1} of the host line is not key=value`;
      throw syntaxError(at, cause, "quote a value that has spaces, put none around `=`, and start a comment with `#`");
    }
    const value = parseLiteral(word.slice(equals + 1), at);
    layer.set(word.slice(0, equals), { value, file: at.file, line: at.line, secret });
  }
  const ports = portLayer(port, at);
  for (const name of names) graph.setHostVariables(graph.addHost(name, group, path, ports), layer);
}

/** Python's `shlex.split` with comments: a `#` outside quotes ends the line, even within a word. */
function splitWords(line: string, at: Origin): string[] {
  if (!/["'\\#]/.test(line)) return line.split(/[ \t]+/);
  const words: string[] = [];
  let word: string | undefined;
  let quote = "";
  for (let index = 0; index < line.length; index++) {
    const character = line.charAt(index);
    if (character === quote) {
      quote = "";
    } else if (character === "\\" && quote !== "'") {
      const next = line.charAt(++index);
      if (next === "") throw syntaxError(at, "the line ends in a backslash", "keep a host on one line");
      word = (word ?? "") + (quote && next !== quote && next !== "\\" ? character + next : next);
    } else if (quote) {
      word += character;
    } else if (character === '"' || character === "'") {
      quote = character;
      word ??= "";
    } else if (character === "#") {
      break;
    } else if (character === " " || character === "\t") {
      if (word !== undefined) words.push(word);
      word = undefined;
    } else {
      word = (word ?? "") + character;
    }
  }
  if (quote) throw syntaxError(at, `a ${quote} is not closed`, "close the quote, or escape it with a backslash");
  return word === undefined ? words : [...words, word];
}
