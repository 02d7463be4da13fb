import { resolve } from "node:path";
import { environmentValue, expandPath, shownPath } from "../text.ts";
import { bind, type Environment, entryOf, shortName } from "./builtin.ts";
import { attempt, Failure, failed, unsupported } from "./failure.ts";
import { type Arguments, asText, isTrue, need, type Py } from "./values.ts";

type Lookup = (term: string, options: Arguments, environment: Environment) => Py;

/** None of them runs a program or writes anything. */
const lookups: Readonly<Record<string, Lookup>> = {
  env: (term, options, { env }) => {
    const [fallback = ""] = bind("default", options);
    return environmentValue(env, term.trim().split(/\s/)[0] ?? "") ?? fallback;
  },
  vars: (term, options, environment) => {
    const [fallback] = bind("default", options);
    const value = environment.variable(term);
    return value instanceof Failure && value.isUndefined && fallback !== undefined ? fallback : value;
  },
  file: readFile,
  unvault: (term, _options, environment) => contentsOf(term, environment),
  password: readPassword,
};

export function lookup({ positional, keywords }: Arguments, environment: Environment, asList: boolean): Py {
  const [name, ...terms] = positional;
  const run = entryOf(lookups, shortName(asText(name)));
  if (!run) throw unsupported(`the lookup \`${asText(name)}\``);
  const options = new Map([...keywords].filter(([key]) => key !== "wantlist" && key !== "errors"));
  const wantsList = asList || isTrue(keywords.get("wantlist"));

  const texts = terms.map(asText);
  const results = attempt(() =>
    texts.map((term) => need(run(term, { positional: [], keywords: options }, environment))),
  );
  if (results instanceof Failure) {
    const forgives = keywords.get("errors") === "ignore" || keywords.get("errors") === "warn";
    if (!forgives || results.code !== "template-failed") return results;
    return wantsList ? [] : null;
  }
  if (wantsList || results.length === 0) return results;
  if (results.length === 1) return results[0] ?? null;
  return results.every((result) => typeof result === "string") ? results.join(",") : results;
}

function contentsOf(term: string, environment: Environment): string {
  const places = /^[~/]/.test(term)
    ? [expandPath(term, environment)]
    : [resolve(environment.cwd, "files", term), resolve(environment.cwd, term)];
  for (const path of places) {
    const text = environment.readFile(path);
    if (text !== undefined) return text;
  }
  throw failed(`the file ${term} does not exist`);
}

function readFile(term: string, options: Arguments, environment: Environment): Py {
  const [left = false, right = true] = bind("lstrip rstrip", options);
  const text = contentsOf(term, environment);
  const stripped = isTrue(right) ? text.trimEnd() : text;
  return isTrue(left) ? stripped.trimStart() : stripped;
}

/**
 * Where the file is missing, Ansible makes a password up and saves it. That would be state on one operator's machine,
 * written by a command that promises to change nothing, and a colleague would get another password.
 */
function readPassword(term: string, options: Arguments, environment: Environment): Py {
  if (options.keywords.has("encrypt") || / encrypt=/.test(term))
    throw unsupported("the `encrypt` option of the `password` lookup");
  const path = expandPath(term.replace(/ +(?:length|chars|ident|seed)=.*/s, ""), environment);
  const text = environment.readFile(path);
  if (text === undefined) {
    const cause = `the password file ${shownPath(path, environment.cwd)} does not exist, and kubekeel does not create one`;
    throw new Failure(
      "template-needs-password",
      cause,
      "put the password in that file, or set the variable to a vaulted value",
    );
  }
  const password = text.trimEnd().replace(/ salt=(?!.* salt=).*$/, "");
  environment.markSecret(password);
  return password;
}
