import { itemOf, slice } from "./access.ts";
import { spend } from "./budget.ts";
import type { Environment } from "./builtin.ts";
import { apply, blank, callFor, firstFailure, unblank } from "./calls.ts";
import { attempt, Failure, notDefined, unsupported } from "./failure.ts";
import { percentFormat } from "./format.ts";
import { globalNamed } from "./globals.ts";
import { methodOf } from "./methods.ts";
import { calculate, comparisons } from "./operators.ts";
import type { ArgumentList, Expression, Template } from "./syntax.ts";
import {
  type Arguments,
  asFloat,
  asInteger,
  asKey,
  asText,
  entriesOf,
  isTrue,
  itemsOf,
  need,
  type Py,
  toText,
  typeName,
  wrongType,
} from "./values.ts";

/** The names that `set`, `for` and macros have bound at one place of a template. */
export interface Frame {
  readonly environment: Environment;
  readonly names: Map<string, Py>;
  readonly outer?: Frame;
  readonly render: (body: Template, frame: Frame) => Py;
}

type Of<Kind extends Expression["kind"]> = Extract<Expression, { kind: Kind }>;

export function evaluate(node: Expression, frame: Frame): Py {
  spend();
  switch (node.kind) {
    case "literal":
      return node.value;
    case "name":
      return resolve(node.name, frame);
    case "list":
    case "tuple":
      return node.items.map((item) => unblank(evaluate(item, frame)));
    case "dict":
      return new Map(node.pairs.map(([key, value]) => [asKey(evaluate(key, frame)), unblank(evaluate(value, frame))]));
    case "attribute":
      return orNotDefined(itemOf(evaluate(node.target, frame), node.name), node);
    case "item":
      return orNotDefined(itemOf(evaluate(node.target, frame), evaluate(node.key, frame)), node);
    case "slice":
      return slice(
        evaluate(node.target, frame),
        node.bounds.map((bound) => (bound ? evaluate(bound, frame) : null)),
      );
    case "call":
      return call(node, frame);
    case "filter":
    case "test":
      return apply(
        node.kind,
        node.name,
        evaluate(node.target, frame),
        evaluateArguments(node.args, frame),
        frame.environment,
      );
    case "not":
      return !holds(node.operand, frame);
    case "negative":
    case "positive":
      return signed(evaluate(node.operand, frame), node.kind === "negative");
    case "binary":
      return binary(node, frame);
    case "compare":
      return compareAll(node, frame);
    case "choice":
      if (holds(node.condition, frame)) return evaluate(node.chosen, frame);
      return node.otherwise ? evaluate(node.otherwise, frame) : blank;
    case "block":
      return frame.render(node.body, { ...frame, names: new Map(), outer: frame });
  }
}

export function holds(condition: Expression, frame: Frame): boolean {
  return isTrue(unblank(evaluate(condition, frame)));
}

export function resolve(name: string, innermost: Frame): Py {
  for (let frame: Frame | undefined = innermost; frame; frame = frame.outer) {
    const value = frame.names.get(name);
    if (value !== undefined) return value;
  }
  const value = innermost.environment.variable(name);
  const isUndefined = value instanceof Failure && value.isUndefined;
  return isUndefined ? (globalNamed(name, innermost.environment) ?? value) : value;
}

function orNotDefined(value: Py | undefined, node: Expression): Py {
  return value === undefined ? notDefined(describe(node)) : value;
}

/** A path as written. Computed keys stay out of it, since they may be secret. */
function describe(node: Expression): string {
  if (node.kind === "name") return node.name;
  if (node.kind === "attribute") return `${describe(node.target)}.${node.name}`;
  if (node.kind !== "item") return "(…)";
  if (node.key.kind !== "literal") return `${describe(node.target)}[…]`;
  const { value } = node.key;
  return `${describe(node.target)}[${typeof value === "string" ? `'${value}'` : value}]`;
}

function evaluateArguments(args: ArgumentList, frame: Frame): Arguments {
  const positional = args.positional.map((argument) => unblank(evaluate(argument, frame)));
  const keywords = new Map([...args.keywords].map(([name, argument]) => [name, unblank(evaluate(argument, frame))]));
  for (const [name, value] of args.keywordSpread ? entriesOf(evaluate(args.keywordSpread, frame)) : []) {
    keywords.set(asText(name), value);
  }
  return { positional: args.spread ? positional.concat(itemsOf(evaluate(args.spread, frame))) : positional, keywords };
}

function call({ target, args }: Of<"call">, frame: Frame): Py {
  const subject = evaluate(target.kind === "attribute" ? target.target : target, frame);
  if (subject instanceof Failure) return subject;
  const given = evaluateArguments(args, frame);
  if (target.kind !== "attribute") {
    if (typeof subject !== "function") throw wrongType(subject, "a function");
    return attempt(() => subject(given));
  }
  const method = methodOf(subject, target.name) ?? itemOf(subject, target.name);
  if (typeof method !== "function") throw unsupported(`the method \`${target.name}\` of ${typeName(subject)}`);
  return firstFailure(given) ?? attempt(() => method(callFor(given, frame.environment)));
}

function signed(value: Py, negate: boolean): Py {
  const number = typeof value === "number" ? asFloat(value) : asInteger(value);
  return negate ? -number : number;
}

function binary({ operator, left, right }: Of<"binary">, frame: Frame): Py {
  const first = unblank(evaluate(left, frame));
  if (operator === "and") return isTrue(first) ? evaluate(right, frame) : first;
  if (operator === "or") return isTrue(first) ? first : evaluate(right, frame);
  const second = unblank(evaluate(right, frame));
  if (operator === "~") return toText(first) + toText(second);
  // Tuples are lists here, and differ from them only after `%`.
  if (operator === "%" && typeof first === "string" && right.kind === "tuple")
    return percentFormat(first, itemsOf(second));
  return calculate(operator, need(first), need(second));
}

function compareAll({ first, rest }: Of<"compare">, frame: Frame): boolean {
  let left = need(unblank(evaluate(first, frame)));
  for (const [operator, operand] of rest) {
    const right = need(unblank(evaluate(operand, frame)));
    if (!comparisons[operator](left, right)) return false;
    left = right;
  }
  return true;
}
