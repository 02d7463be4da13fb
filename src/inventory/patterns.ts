import { KubekeelError } from "../errors.ts";
import { type Graph, hostsOf } from "./graph.ts";
import { parseAddress } from "./host-names.ts";
import { expandPath, readText, type Surroundings } from "./text.ts";

const subscripted = /^(.+)\[(?:(-?\d+)|(\d+)[:-](\d*))\]$/;

/** The hosts that a `--limit` pattern selects, in inventory order. */
export function matchHosts(pattern: string, graph: Graph, around: Surroundings): string[] {
  const terms = splitTerms(pattern).flatMap((term) =>
    term.startsWith("@") ? termsInFile(term.slice(1), around) : term,
  );
  // Whatever their order: unions first, then intersections, then exclusions.
  const unions = terms.filter((term) => !/^[!&]/.test(term));
  const named = (term: string): string[] => (graph.hosts.has(term) ? [term] : matchTerm(term, graph));
  const chosen = new Set((unions.length > 0 ? unions : ["all"]).flatMap(named));
  let hosts = hostsOf(graph.all)
    .map(({ name }) => name)
    .filter((name) => chosen.has(name));
  for (const term of terms.filter((candidate) => /^[!&]/.test(candidate))) {
    const matched = new Set(matchTerm(term.slice(1), graph));
    hosts = hosts.filter((name) => matched.has(name) === term.startsWith("&"));
  }
  return hosts;
}

/** Colons separate terms only where there is no comma and the pattern is no address. */
function splitTerms(pattern: string): string[] {
  if (!pattern.includes(",") && !parseAddress(pattern)) return pattern.match(/(?:[^\s:[\]]|\[[^\]]*\])+/g) ?? [];
  return trimmed(pattern.split(","));
}

function termsInFile(file: string, around: Surroundings): string[] {
  return trimmed(readText(expandPath(file, around), file).split("\n"));
}

function trimmed(terms: readonly string[]): string[] {
  return terms.map((term) => term.trim()).filter(Boolean);
}

function matchTerm(term: string, graph: Graph): string[] {
  const [, expression, index, from, to] = (!term.startsWith("~") && subscripted.exec(term)) || [];
  const hosts = matchNames(expression ?? term, graph);
  if (expression === undefined || hosts.length === 0) return hosts;
  if (index === undefined && (!to || Number(to) > 0)) return hosts.slice(Number(from), to ? Number(to) + 1 : undefined);
  const host = hosts.at(Number(index ?? from));
  if (host === undefined) throw badPattern(`${expression} has too few hosts for ${term}`);
  return [host];
}

function matchNames(expression: string, graph: Graph): string[] {
  const pattern = compile(expression);
  const groups = [...graph.groups.values()].filter(({ name }) => pattern.test(name));
  const members = groups.flatMap(hostsOf).map(({ name }) => name);
  if (groups.length > 0 && !/^~|[.?*[]/.test(expression)) return members;
  return [...members, ...[...graph.hosts.keys()].filter((name) => pattern.test(name))];
}

function compile(expression: string): RegExp {
  try {
    return new RegExp(expression.startsWith("~") ? `^(?:${expression.slice(1)})` : `^${globSource(expression)}$`, "s");
  } catch {
    throw badPattern(`${expression} is not a valid pattern`);
  }
}

function globSource(glob: string): string {
  return glob.replace(/\*+|\[(!?)(\]?[^\]]*)\]|\W/g, (token, negated?: string, members?: string) => {
    if (members) return `[${negated ? "^" : ""}${members.replace(/[\\\]^]/g, "\\$&")}]`;
    if (token.startsWith("*")) return ".*";
    return token === "?" ? "." : token.replace(/\W/g, "\\$&");
  });
}

function badPattern(cause: string): KubekeelError {
  return new KubekeelError({ code: "usage", at: { file: "--limit" }, cause, fix: "correct the pattern" });
}
