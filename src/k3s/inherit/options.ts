import type { Reader } from "../../engine/recognition.ts";
import type { Value, Variables } from "../../inventory/types.ts";
import type { Strings } from "../../spec/cluster.ts";
import { addingFlags, addUp, flagsToOptions, toOptions, yamlMap } from "../../spec/k3s-options/kinds.ts";
import { optionOfVariable, options, otherNames } from "../../spec/k3s-options/table.ts";
import { isList, isMap, Mismatch } from "../../spec/kinds.ts";
import { defaultConfigFile } from "../layout.ts";
import type { Doubt, ForeignService } from "./service.ts";

/** The options that another tool gives k3s, tokens and all. */
export interface ForeignOptions {
  /** From the environment, `config.yaml` and the arguments: what one `config.yaml` must hold to stand for those. */
  readonly own: Variables;
  /** From `config.yaml.d`. */
  readonly dropIns: Variables;
  readonly doubts: readonly Doubt[];
}

/** A drop-in outranks `config.yaml`, so it may not have these. */
export const decidedKeys =
  /^(cluster-(init|reset)|server|(agent-)?token(-file)?|datastore-endpoint|data-dir|node-(name|ip))\+?$/;

/** k3s reads its files, each over the one before, and puts them before its arguments. Both beat the environment. */
export function readOptions(reader: Reader, { command, environment, lasting }: ForeignService): ForeignOptions {
  const doubts: Doubt[] = [];
  const start = command.findIndex((word) => word === "server" || word === "agent");
  const isAgent = command[start] === "agent";
  const checked = (place: string, read: () => Variables): Variables => {
    try {
      // k3s passes over a key that its command lacks.
      return Object.fromEntries(Object.entries(read()).filter(([key]) => !(isAgent && options.get(key)?.serverOnly)));
    } catch (error) {
      if (!(error instanceof Mismatch)) throw error;
      const what = /^\.[\w-]+/.exec(error.path)?.[0].slice(1) ?? "what it has";
      doubts.push({
        cause: `kubekeel needs ${error.expected} for ${what} in ${place}`,
        fix: error.fix ?? "correct it",
      });
      return {};
    }
  };

  const before = command.slice(1, Math.max(start, 1));
  if (start < 0 || before.some((word) => word !== "--debug")) {
    doubts.push({
      cause: "its ExecStart does not begin with `k3s server` or `k3s agent`",
      fix: "put the flags after those",
    });
  }
  const args = [...before, ...command.slice(start + 1)].map((word) => word.replaceAll("$$", () => "$"));
  const flags = checked("its ExecStart", () => flagsToOptions(args));
  const variables = checked("its environment", () => optionsAmong({ ...environment, ...lasting }));
  const configFile = String(variables.config ?? flags.config ?? defaultConfigFile);

  let main = checked(configFile, () => toOptions(keysOf(reader.text(configFile)).map(([key, value]) => [key, value])));
  let dropIns: Variables = {};
  for (const [path, text] of reader.folder(`${configFile}.d`).filter(([name]) => /\.ya?ml$/i.test(name))) {
    const given = checked(path, () => toOptions(keysOf(text).map(([key, value]) => [key, value])));
    for (const [key, value] of Object.entries(given)) {
      const adds = keysOf(text).some(([name, , isAdded]) => name === key && isAdded);
      if (decidedKeys.test(key)) {
        doubts.push({
          cause: `${path} sets ${key}, which kubekeel must decide`,
          fix: `move that key to ${configFile}`,
        });
      } else if (key in flags && !(adds && isList(value)) && String(flags[key]) !== String(value)) {
        const cause = `both ${path} and ExecStart set ${key}, and the file would win once the arguments are in ${configFile}`;
        doubts.push({ cause, fix: "set it in one of the two" });
      }
      dropIns = { ...dropIns, [key]: adds ? addUp(dropIns[key], value) : value };
      if (!adds) main = Object.fromEntries(Object.entries(main).filter(([name]) => name !== key));
    }
  }

  const own: Record<string, Value> = { ...variables, ...main };
  for (const [key, value] of Object.entries(flags)) {
    if (addingFlags.test(key) && key in main && main[key] !== value) {
      doubts.push({ cause: `both ${configFile} and ExecStart set ${key}`, fix: "give all of it in one of the two" });
    }
    own[key] = addUp(own[key], value);
  }
  return { own: { ...own, ...(own.config !== undefined && { config: configFile }) }, dropIns, doubts };
}

function optionsAmong(environment: Strings): Variables {
  return toOptions([...optionOfVariable].map(([name, key]) => [key, environment[name] ?? null]));
}

/** Each key, its value as the text that k3s makes of it, and whether it adds to an earlier file's. */
function keysOf(text = ""): readonly (readonly [string, Value, boolean])[] {
  const asText = (value: Value): Value =>
    isList(value) ? value.map(asText) : value === null || isMap(value) ? value : String(value);
  return (
    Object.entries(yamlMap(text))
      .map(([key, value]) => [key.replace(/\+$/, ""), asText(value), key.endsWith("+")] as const)
      // No supported release knows these, and they must not come back to life under their new names.
      .filter(([key]) => !/^(no-flannel|no-deploy|cluster-secret)$/.test(key))
      .map(([key, ...rest]) => [otherNames.get(key) ?? key, ...rest] as const)
  );
}
