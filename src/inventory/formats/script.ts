import { KubekeelError } from "../../errors.ts";
import { type Data, Dict, isList, keyText, kindOf } from "../data.ts";
import { invalid } from "../failures.ts";
import type { Host } from "../graph.ts";
import { parseJson } from "../json.ts";
import { type Layer, layerOf } from "../layer.ts";
import { findProgram, runProgram } from "../programs.ts";
import type { Surroundings } from "../text.ts";
import type { Source } from "./source.ts";

type Run = (args: readonly string[]) => Promise<string>;

export function readScript(source: Source, around: Surroundings): Promise<void> {
  return readListing(source, (args) => runProgram(source.path, args, source.file, around));
}

/** Only Ansible can run its plugins, and what it prints has the form of a script's output. */
export function readPlugin(
  plugin: string,
  source: Source,
  around: Surroundings,
  vaultIds: readonly string[],
): Promise<void> {
  const program = findProgram("ansible-inventory", around);
  if (!program) {
    throw new KubekeelError({
      code: "inventory-plugin",
      at: { file: source.file },
      cause: `the inventory plugin ${plugin} needs ansible-inventory, which is not on the PATH`,
      fix: "install ansible-core, or save the output of `ansible-inventory --list --yaml` and use that",
    });
  }
  // Left alone, Ansible only warns of a plugin that fails, and lists no hosts.
  const env = { ...around.env, ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED: "true" };
  // `--export` keeps group variables with their groups, so that precedence still holds.
  const options = ["--export", "--inventory", source.path, ...vaultIds.map((id) => `--vault-id=${id}`)];
  return readListing(source, (args) => runProgram(program, [...args, ...options], source.file, { ...around, env }));
}

async function readListing(source: Source, run: Run): Promise<void> {
  const listing = parseOutput(await run(["--list"]), source);
  const hosts = new Set<Host>();
  for (const [name, body] of listing) {
    if (name !== "_meta") readGroup(keyText(name), body, hosts, source);
  }

  const meta = listing.get("_meta");
  const hostvars =
    meta === undefined
      ? undefined
      : mapping(mapping(meta, "_meta", source).get("hostvars") ?? null, "_meta.hostvars", source);
  for (const host of hosts) {
    const variables = hostvars
      ? hostvars.get(host.name)
      : parseOutput((await run(["--host", host.name])).trim() || "{}", source);
    if (variables !== undefined) source.graph.setHostVariables(host, variablesOf(variables, host.name, source));
  }
}

function parseOutput(text: string, { file }: Source): Dict {
  const data = parseJson(text, file);
  if (data instanceof Dict) return data;
  throw new KubekeelError({
    code: "inventory-script-failed",
    at: { file },
    cause: "the script's output is not a JSON object",
    fix: "run it with --list, and send everything but the JSON to standard error",
  });
}

function readGroup(name: string, written: Data, hosts: Set<Host>, source: Source): void {
  const { graph, file, path } = source;
  const group = graph.addGroup(name);
  const body = fullForm(name, written);
  for (const host of names(body.get("hosts") ?? [], `${name}.hosts`, source))
    hosts.add(graph.addHost(host, group, path));
  graph.setGroupVariables(group, variablesOf(body.get("vars") ?? new Dict(), `${name}.vars`, source));
  for (const child of names(body.get("children") ?? [], `${name}.children`, source)) {
    graph.addChild(group, graph.addGroup(child), { file });
  }
}

/** A group may be just a list of hosts, or just the variables of a host of its own name. */
function fullForm(name: string, body: Data): Dict {
  if (!(body instanceof Dict)) return new Dict([["hosts", body]]);
  if (body.has("hosts") || body.has("vars") || body.has("children")) return body;
  return new Dict().set("hosts", [name]).set("vars", body);
}

export function names(data: Data, what: string, { file }: Source): readonly string[] {
  if (isList(data) && data.every((name): name is string => typeof name === "string" && name !== "")) return data;
  throw invalid({ file }, `${what} is not a list of names`, "make it one");
}

export function mapping(data: Data, what: string, { file }: Source): Dict {
  if (data instanceof Dict) return data;
  throw invalid({ file }, `${what} is ${kindOf(data)}, not a mapping`, "make it one");
}

/** Lines of output are no lines of the script, so they are dropped. */
function variablesOf(data: Data, what: string, source: Source): Layer {
  return layerOf(new Dict(mapping(data, what, source)), source);
}
