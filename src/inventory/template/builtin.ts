import type { Surroundings } from "../text.ts";
import { failed, unsupported } from "./failure.ts";
import type { Arguments, Py } from "./values.ts";

/** All that a template can see of the world. */
export interface Environment extends Surroundings {
  variable(name: string): Py;
  /** A file's text, decrypted if it is vaulted. Undefined if there is no such file. */
  readFile(path: string): string | undefined;
  markSecret(text: string): void;
}

export interface Call extends Arguments {
  readonly environment: Environment;
  filter(name: string, value: Py, args: Arguments): Py;
  test(name: string, value: Py, args: Arguments): Py;
}

/** A filter, test or method: it works on one value. */
export type Builtin<Subject = Py> = (subject: Subject, call: Call) => Py;

export type Builtins<Subject = Py> = Readonly<Record<string, Builtin<Subject>>>;

/** Arguments in the order of the space-separated parameter names; undefined where one is not given. */
export function bind(parameters: string, { positional, keywords }: Arguments): (Py | undefined)[] {
  const names = parameters.split(" ").filter(Boolean);
  if (positional.length > names.length) throw failed("there are too many arguments");
  for (const keyword of keywords.keys()) {
    if (!names.includes(keyword)) throw unsupported(`the argument \`${keyword}\``);
    if (names.indexOf(keyword) < positional.length) throw failed(`the argument \`${keyword}\` is given twice`);
  }
  return names.map((name, index) => (index < positional.length ? positional[index] : keywords.get(name)));
}

/** A builtin with named parameters. */
export function takes<Subject = Py>(
  parameters: string,
  run: (subject: Subject, ...args: (Py | undefined)[]) => Py,
): Builtin<Subject> {
  return (subject, call) => run(subject, ...bind(parameters, call));
}

/** A builtin with no parameters. */
export function plain<Subject = Py>(run: (subject: Subject) => Py): Builtin<Subject> {
  return takes("", run);
}

export function required(argument: Py | undefined): Py {
  if (argument === undefined) throw failed("an argument is missing");
  return argument;
}

/** Looks a name up without falling through to `Object.prototype`. */
export function entryOf<T>(table: Readonly<Record<string, T>>, name: string): T | undefined {
  return Object.hasOwn(table, name) ? table[name] : undefined;
}

/** A name without its collection, where that is one whose plugins are known here. */
export function shortName(name: string): string {
  return name.replace(/^ansible\.(?:builtin|legacy|utils|netcommon)\./, "");
}
