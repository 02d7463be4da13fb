import { spend, spendOnText } from "./budget.ts";
import { type Builtin, type Builtins, type Call, type Environment, entryOf, shortName } from "./builtin.ts";
import { attempt, Failure, unsupported } from "./failure.ts";
import { addressFilters } from "./filters/addresses.ts";
import { collectionFilters } from "./filters/collections.ts";
import { encodingFilters } from "./filters/encodings.ts";
import { mappingFilters } from "./filters/mappings.ts";
import { scalarFilters } from "./filters/scalars.ts";
import { textFilters } from "./filters/text.ts";
import { tests } from "./tests.ts";
import { type Arguments, itemsOf, type Py } from "./values.ts";

export const filters: Builtins = {
  ...scalarFilters,
  ...textFilters,
  ...collectionFilters,
  ...mappingFilters,
  ...encodingFilters,
  ...addressFilters,
};

/** These look at failures themselves. Every other filter and test just hands on the first that it is given. */
const takeFailures = new Set(["default", "d", "mandatory", "ternary", "defined", "undefined"]);

/** These can take a list with failures among its items, as in `map('extract', hostvars, 'ip') | select('defined')`. */
const takeFailedItems = new Set([
  "map",
  "select",
  "reject",
  "selectattr",
  "rejectattr",
  "length",
  "count",
  "first",
  "last",
  "type_debug",
  "extract",
]);

/** What `a if b` gives when `b` is false: undefined to `default`, and empty text to everything else. */
export const blank = Object.freeze(
  Object.assign(new Failure("template-undefined", "an `if` has no `else`", "add one", true), {
    at: { file: "template" },
  }),
);

export function unblank(value: Py): Py {
  return value === blank ? "" : value;
}

export function firstFailure({ positional, keywords }: Arguments): Failure | undefined {
  return [...positional, ...keywords.values()].find((value) => value instanceof Failure);
}

export function callFor(args: Arguments, environment: Environment): Call {
  return {
    positional: args.positional,
    keywords: args.keywords,
    environment,
    filter: (name, value, inner) => apply("filter", name, value, inner, environment),
    test: (name, value, inner) => apply("test", name, value, inner, environment),
  };
}

export function apply(kind: "filter" | "test", name: string, value: Py, args: Arguments, environment: Environment): Py {
  spend(2);
  const builtin: Builtin | undefined = entryOf(kind === "filter" ? filters : tests, shortName(name));
  if (!builtin) throw unsupported(`the ${kind} \`${name}\``);
  if (takeFailures.has(shortName(name))) return attempt(() => builtin(value, callFor(args, environment)));

  const subject = unblank(value);
  if (subject instanceof Failure) return subject;
  if (typeof subject === "string") spendOnText(subject.length);
  const needsItems = kind === "filter" && Array.isArray(subject) && !takeFailedItems.has(shortName(name));
  const failedItem = needsItems ? itemsOf(subject).find((item) => item instanceof Failure) : undefined;
  const result = failedItem ?? firstFailure(args) ?? attempt(() => builtin(subject, callFor(args, environment)));
  if (typeof result === "string") spendOnText(result.length);
  return result;
}
