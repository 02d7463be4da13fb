import { limits } from "../limits.ts";
import { OverBudget, spend, spendOnText } from "./budget.ts";
import { failed } from "./failure.ts";
import { percentFormat } from "./format.ts";
import { asCount, compare, contains, equals, isNumeric, type Py, typeName } from "./values.ts";

export type Arithmetic = "+" | "-" | "*" | "/" | "//" | "%" | "**";

export const comparisons = {
  "==": equals,
  "!=": (left, right) => !equals(left, right),
  "<": (left, right) => compare(left, right) < 0,
  "<=": (left, right) => compare(left, right) <= 0,
  ">": (left, right) => compare(left, right) > 0,
  ">=": (left, right) => compare(left, right) >= 0,
  in: (left, right) => contains(right, left),
  "not in": (left, right) => !contains(right, left),
} satisfies Record<string, (left: Py, right: Py) => boolean>;

export type Comparison = keyof typeof comparisons;

const largestInteger = 10n ** BigInt(limits.integerDigits);

export function calculate(operator: Arithmetic, left: Py, right: Py): Py {
  if (isNumeric(left) && isNumeric(right)) {
    if (Number(right) === 0 && ["/", "//", "%"].includes(operator)) throw failed("division by zero");
    const isFloat = typeof left === "number" || typeof right === "number";
    if (isFloat || operator === "/" || (operator === "**" && Number(right) < 0))
      return onFloats(operator, Number(left), Number(right));
    return bounded(onIntegers(operator, BigInt(left), BigInt(right)));
  }
  if (operator === "%" && typeof left === "string") return percentFormat(left, [right]);
  if (operator === "*" && (typeof left === "string" || Array.isArray(left))) return repeat(left, asCount(right));
  if (operator === "*" && (typeof right === "string" || Array.isArray(right))) return repeat(right, asCount(left));
  if (operator === "+" && typeof left === "string" && typeof right === "string") {
    spendOnText(left.length + right.length);
    return left + right;
  }
  if (operator === "+" && Array.isArray(left) && Array.isArray(right)) {
    spend((left.length + right.length) / 2);
    return left.concat(right);
  }
  throw failed(`\`${operator}\` cannot take ${typeName(left)} and ${typeName(right)}`);
}

function repeat(sequence: string | Py[], count: number): Py {
  const times = sequence.length === 0 ? 0 : Math.max(count, 0);
  if (typeof sequence === "string") {
    spendOnText(sequence.length * times);
    return sequence.repeat(times);
  }
  spend(sequence.length * times);
  return Array.from({ length: times }, () => sequence).flat();
}

function tooManyDigits(): OverBudget {
  return new OverBudget("a number has too many digits", limits.integerDigits);
}

function bounded(integer: bigint): bigint {
  if (integer > largestInteger || -integer > largestInteger) throw tooManyDigits();
  if (!Number.isFinite(Number(integer))) spendOnText(limits.integerDigits);
  return integer;
}

function onIntegers(operator: Exclude<Arithmetic, "/">, left: bigint, right: bigint): bigint {
  switch (operator) {
    case "+":
      return left + right;
    case "-":
      return left - right;
    case "*":
      return left * right;
    case "%":
      return ((left % right) + right) % right;
    case "//":
      return (left - onIntegers("%", left, right)) / right;
    case "**":
      if (Math.log10(Math.abs(Number(left))) * Number(right) > limits.integerDigits) throw tooManyDigits();
      return left ** right;
  }
}

function onFloats(operator: Arithmetic, left: number, right: number): number {
  switch (operator) {
    case "+":
      return left + right;
    case "-":
      return left - right;
    case "*":
      return left * right;
    case "/":
      return left / right;
    case "%": {
      const remainder = left % right;
      if (remainder === 0) return 0 * right;
      return remainder < 0 === right < 0 ? remainder : remainder + right;
    }
    case "//":
      return Math.round((left - onFloats("%", left, right)) / right) || 0 * (left / right);
    case "**":
      if (!Number.isFinite(left ** right)) throw failed("the power is no real number, or too large");
      return left ** right;
  }
}
