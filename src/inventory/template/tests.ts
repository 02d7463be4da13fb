import { type Builtin, type Builtins, entryOf, plain, required, takes } from "./builtin.ts";
import { Failure, failed, unsupported } from "./failure.ts";
import { addressTests } from "./filters/addresses.ts";
import { isLower, isUpper } from "./methods.ts";
import { type Comparison, calculate, comparisons } from "./operators.ts";
import { findMatches, type RegexOptions } from "./regex.ts";
import { asText, equals, identity, isMapping, isNumeric, isTrue, itemsOf, type Py, toText } from "./values.ts";

const operatorNames: Readonly<Record<string, Comparison>> = {
  "==": "==",
  "=": "==",
  eq: "==",
  "!=": "!=",
  "<>": "!=",
  ne: "!=",
  "<": "<",
  lt: "<",
  "<=": "<=",
  le: "<=",
  ">": ">",
  gt: ">",
  ">=": ">=",
  ge: ">=",
};

function comparing(operator: Comparison): Builtin {
  return takes("other", (value, other) => comparisons[operator](value, required(other)));
}

function matching(anchor: RegexOptions["anchor"]): (value: Py, ...args: (Py | undefined)[]) => boolean {
  return (value, pattern = "", ignoreCase, multiline) => {
    const options = { ignoreCase: isTrue(ignoreCase), multiline: isTrue(multiline), anchor };
    return findMatches(asText(pattern), toText(value), options, 1).length > 0;
  };
}

function isSubset(part: Py | undefined, whole: Py | undefined): boolean {
  const members = new Set(itemsOf(whole).map(identity));
  return itemsOf(part).every((item) => members.has(identity(item)));
}

/** A failure other than being undefined answers neither question. */
function definedIs(expected: boolean): Builtin {
  return plain((value) =>
    value instanceof Failure && !value.isUndefined ? value : !(value instanceof Failure) === expected,
  );
}

function isTruthy(value: Py, convertBool?: Py): boolean {
  const isFalseWord = typeof value === "string" && /^\s*(?:n|no|off|0|false|f)\s*$/i.test(value);
  return isTrue(value) && !(isTrue(convertBool) && isFalseWord);
}

function isCollection(value: Py): boolean {
  return typeof value === "string" || Array.isArray(value) || isMapping(value);
}

/** distutils' LooseVersion: runs of digits and of letters. */
function looseParts(version: string): Py[] {
  const parts = version.split(/(\d{1,100}|[a-z]+|\.)/).filter((part) => part !== "" && part !== ".");
  return parts.map((part) => (/^\d+$/.test(part) ? BigInt(part) : part));
}

/** Three numbers, then whether it is a release, then what marks a pre-release. */
function strictParts(version: string, pattern: RegExp): Py[] {
  const [, major, minor = "0", patch = "0", prerelease] = pattern.exec(version) ?? [];
  if (major === undefined) throw failed("a version is not of the kind that was asked for");
  const marks = prerelease
    ?.split(/\.|(?<=^[ab])(?=\d+$)/)
    .map((mark) => (/^\d+$/.test(mark) ? [0n, BigInt(mark)] : [1n, mark]));
  return [BigInt(major), BigInt(minor), BigInt(patch), marks === undefined, marks ?? []];
}

const semantic = (version: string): Py[] => strictParts(version, /^(\d+)\.(\d+)\.(\d+)(?:-([\w.-]+))?(?:\+[\w.-]+)?$/);
const versionKinds: Readonly<Record<string, (version: string) => Py[]>> = {
  loose: looseParts,
  strict: (version) => strictParts(version, /^(\d+)\.(\d+)(?:\.(\d+))?([ab]\d+)?$/),
  semver: semantic,
  semantic,
};

const version = takes("version operator strict version_type", (value, other, operator = "eq", strict, kind) => {
  const comparison = entryOf(operatorNames, asText(operator));
  const partsOf = entryOf(versionKinds, isTrue(strict) ? "strict" : asText(kind ?? "loose"));
  if (!partsOf) throw unsupported("this `version_type`");
  if (!comparison) throw failed("the operator of `version` is unknown");
  if (!isTrue(value) || !isTrue(other)) throw failed("a version is empty");
  return comparisons[comparison](partsOf(toText(value)), partsOf(toText(required(other))));
});

export const tests: Builtins = {
  defined: definedIs(true),
  undefined: definedIs(false),
  none: plain((value) => value === null),
  true: plain((value) => value === true),
  false: plain((value) => value === false),
  boolean: plain((value) => typeof value === "boolean"),
  integer: plain((value) => typeof value === "bigint"),
  float: plain((value) => typeof value === "number"),
  number: plain(isNumeric),
  string: plain((value) => typeof value === "string"),
  mapping: plain(isMapping),
  iterable: plain(isCollection),
  sequence: plain(isCollection),
  callable: plain((value) => typeof value === "function"),
  nan: plain((value) => Number.isNaN(value)),
  truthy: takes("convert_bool", isTruthy),
  falsy: takes("convert_bool", (value, convertBool) => !isTruthy(value, convertBool)),
  lower: plain((value) => isLower(toText(value))),
  upper: plain((value) => isUpper(toText(value))),
  odd: plain((value) => equals(calculate("%", value, 2n), 1n)),
  even: plain((value) => equals(calculate("%", value, 2n), 0n)),
  divisibleby: takes("num", (value, divisor) => equals(calculate("%", value, required(divisor)), 0n)),
  sameas: takes("other", (value, other) => value === other),
  ...Object.fromEntries(Object.entries(operatorNames).map(([name, operator]) => [name, comparing(operator)])),
  equalto: comparing("=="),
  lessthan: comparing("<"),
  greaterthan: comparing(">"),
  in: comparing("in"),
  contains: takes("value", (container, item) => comparisons.in(required(item), container)),
  subset: takes("b", isSubset),
  issubset: takes("b", isSubset),
  superset: takes("b", (whole, part) => isSubset(part, whole)),
  issuperset: takes("b", (whole, part) => isSubset(part, whole)),
  any: plain((items) => itemsOf(items).some(isTrue)),
  all: plain((items) => itemsOf(items).every(isTrue)),
  match: takes("pattern ignorecase multiline", matching("start")),
  search: takes("pattern ignorecase multiline", matching(undefined)),
  regex: takes("pattern ignorecase multiline match_type", (value, pattern, ignoreCase, multiline, kind = "search") => {
    if (kind !== "search" && kind !== "match" && kind !== "fullmatch") throw failed("the `match_type` is unknown");
    const anchors = { search: undefined, match: "start", fullmatch: "whole" } as const;
    return matching(anchors[kind])(value, pattern, ignoreCase, multiline);
  }),
  version,
  version_compare: version,
  abs: plain((path) => asText(path).startsWith("/")),
  ...addressTests,
};
