import { limits } from "../../limits.ts";
import { type Builtins, plain, required, takes } from "../builtin.ts";
import { Failure, failed } from "../failure.ts";
import { toFixed, truncate } from "../format.ts";
import { calculate } from "../operators.ts";
import { asCount, asFloat, asInteger, isNumeric, isTrue, type Py, toText, typeName } from "../values.ts";

const floatText = /^[+-]?(?:(?:\d+(?:_\d+)*(?:\.(?:\d+(?:_\d+)*)?)?|\.\d+(?:_\d+)*)(?:e[+-]?\d+)?|inf(?:inity)?|nan)$/i;
const prefixes = new Map([
  ["0b", 2],
  ["0o", 8],
  ["0x", 16],
]);

function parseFloatText(value: Py): number | undefined {
  if (isNumeric(value)) return Number(value);
  if (typeof value !== "string" || !floatText.test(value.trim())) return undefined;
  return Number(value.replaceAll("_", "").replace(/inf(?:inity)?/i, "Infinity"));
}

/** Python's `int(text, base)`. */
function parseInteger(text: string, base: number): bigint | undefined {
  const [, sign, body] = /^([+-]?)([\da-z]+(?:_[\da-z]+)*)$/.exec(text.trim().toLowerCase()) ?? [];
  if (body === undefined || body.length > limits.integerDigits) return undefined;
  const prefixed = prefixes.get(body.slice(0, 2));
  const radix = base || (prefixed ?? 10);
  const digits = [...body.slice(prefixed === radix ? 2 : 0).replaceAll("_", "")].map((digit) =>
    Number.parseInt(digit, radix),
  );
  if (digits.length === 0 || digits.some(Number.isNaN)) return undefined;
  const size = digits.reduce((sum, digit) => sum * BigInt(radix) + BigInt(digit), 0n);
  return sign === "-" ? -size : size;
}

function toInteger(value: Py, fallback: Py = 0n, base: Py = 10n): Py {
  if (typeof value === "bigint") return value;
  const exact = typeof value === "string" ? parseInteger(value, asCount(base)) : undefined;
  const rough = parseFloatText(value);
  return exact ?? (rough !== undefined && Number.isFinite(rough) ? truncate(rough) : fallback);
}

function round(value: Py, precision: Py = 0n, method: Py = "common"): Py {
  const decimals = asCount(precision);
  if (method === "ceil" || method === "floor")
    return Math[method](asFloat(value) * 10 ** decimals) / 10 ** decimals + 0;
  if (method !== "common") throw failed("the method of `round` must be common, ceil or floor");
  if (decimals >= 0) return typeof value === "number" ? Number(toFixed(value, decimals)) : asInteger(value);
  const rounded = Number(toFixed(asFloat(value) / 10 ** -decimals, 0)) * 10 ** -decimals;
  return typeof value === "number" ? rounded : truncate(rounded);
}

function toBytes(size: Py, defaultUnit: Py = null): Py {
  const [, number, unit = defaultUnit === null ? "B" : toText(defaultUnit)] =
    /^(\d*\.?\d+)\s*([A-Za-z]+)?\s*$/.exec(toText(size)) ?? [];
  if (number === undefined || !/^(?:B|[KMGTPEZYkmgtpezy]B?)$/.test(unit))
    throw failed("the size is not one such as 512M or 2GB");
  const bytes = finite(Number(number) * 1024 ** "BKMGTPEZY".indexOf(unit.charAt(0).toUpperCase()));
  return BigInt(toFixed(bytes, 0));
}

function finite(result: number): number {
  if (!Number.isFinite(result)) throw failed("the result is no real number, or too large");
  return result;
}

const orDefault = takes("default_value boolean", (value, fallback = "", ifFalse = false) => {
  if (value instanceof Failure) return value.isUndefined ? fallback : value;
  return isTrue(ifFalse) && !isTrue(value) ? fallback : value;
});

export const scalarFilters: Builtins = {
  default: orDefault,
  d: orDefault,
  mandatory: takes("msg", (value) =>
    value instanceof Failure && value.isUndefined ? new Failure(value.code, value.cause, "define it") : value,
  ),
  ternary: takes("true_val false_val none_val", (value, ifTrue, ifFalse, ifNone = null) => {
    const choices = [required(ifFalse), required(ifTrue)];
    return value === null && ifNone !== null ? ifNone : (choices[Number(isTrue(value))] ?? null);
  }),
  bool: plain((value) =>
    typeof value === "string" ? /^(?:yes|on|true|1)$/i.test(value) : isNumeric(value) && Number(value) === 1,
  ),
  int: takes("default base", toInteger),
  float: takes("default", (value, fallback = 0) => parseFloatText(value) ?? fallback),
  string: plain(toText),
  type_debug: plain(typeName),
  abs: plain((value) =>
    typeof value === "number" ? Math.abs(value) : calculate("*", value, asInteger(value) < 0n ? -1n : 1n),
  ),
  round: takes("precision method", round),
  pow: takes("y", (value, exponent) => finite(asFloat(value) ** asFloat(exponent))),
  root: takes("base", (value, degree = 2n) => finite(asFloat(value) ** (1 / asFloat(degree)))),
  log: takes("base", (value, base = Math.E) =>
    finite(asFloat(base) === 10 ? Math.log10(asFloat(value)) : Math.log(asFloat(value)) / Math.log(asFloat(base))),
  ),
  human_to_bytes: takes("default_unit", toBytes),
};
