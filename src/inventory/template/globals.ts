import { spend } from "./budget.ts";
import { type Environment, entryOf } from "./builtin.ts";
import { Failure, failed, unsupported } from "./failure.ts";
import { lookup } from "./lookups.ts";
import { toDict } from "./methods.ts";
import { type Arguments, asInteger, Namespace, omit, type Py } from "./values.ts";

const functions: Readonly<Record<string, (args: Arguments, environment: Environment) => Py>> = {
  range,
  dict: toDict,
  namespace: (args) => new Namespace(toDict(args)),
  lookup: (args, environment) => lookup(args, environment, false),
  query: (args, environment) => lookup(args, environment, true),
  q: (args, environment) => lookup(args, environment, true),
  undef: () => new Failure("template-undefined", "the variable is marked as one that must be set", "set it", true),
  // A value that differs from run to run would never converge.
  now: () => unsupported("the function `now`"),
};

/** What every template has, unless a variable takes the name. */
export function globalNamed(name: string, environment: Environment): Py | undefined {
  if (name === "omit") return omit;
  const run = entryOf(functions, name);
  return run && ((args) => run(args, environment));
}

function range({ positional }: Arguments): Py {
  const bounds = positional.map(asInteger);
  const [start = 0n, end, step = 1n] = bounds.length === 1 ? [0n, ...bounds] : bounds;
  if (end === undefined || bounds.length > 3 || step === 0n)
    throw failed("`range` takes an end, or a start, an end and a step other than 0");
  const length = Math.max(Math.ceil(Number(end - start) / Number(step)), 0);
  spend(length * (1 + String(end).length / 32));
  return Array.from({ length }, (_, index) => start + BigInt(index) * step);
}
