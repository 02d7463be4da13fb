import type { Scalar } from "../data.ts";
import { spend } from "./budget.ts";
import { bind, type Environment } from "./builtin.ts";
import { unblank } from "./calls.ts";
import { evaluate, type Frame, holds, resolve } from "./evaluate.ts";
import { attempt, blame, Failure, failed, notDefined } from "./failure.ts";
import type { Loop, Macro, Statement, Target, Template } from "./syntax.ts";
import {
  type Callable,
  entriesOf,
  isMapping,
  itemsOf,
  LazyMapping,
  Namespace,
  need,
  omit,
  type Py,
  toText,
} from "./values.ts";

/** Renders a variable's template. A lone expression keeps its type, and anything more becomes text. */
export function renderTemplate(template: Template, source: string, environment: Environment): Py {
  const result = attempt(() => render(template, { environment, names: new Map(), render }));
  if (typeof result !== "string") return result;
  // Jinja drops the last line end, and Ansible puts back as many as the source had.
  return result + "\n".repeat(Math.max(trailingLineEnds(source) - trailingLineEnds(result), 0));
}

function trailingLineEnds(text: string): number {
  let count = 0;
  while (text[text.length - 1 - count] === "\n") count++;
  return count;
}

function render(body: Template, frame: Frame): Py {
  const output: Py[] = [];
  run(body, frame, output);
  if (output.length <= 1) return output[0] ?? null;
  return output.map((part) => (part === omit ? "" : toText(part))).join("");
}

function run(body: Template, frame: Frame, output: Py[]): void {
  for (const statement of body) {
    spend();
    try {
      execute(statement, frame, output);
    } catch (error) {
      throw error instanceof Failure ? blame(error, statement.source) : error;
    }
  }
}

function execute(statement: Statement, frame: Frame, output: Py[]): void {
  switch (statement.kind) {
    case "text":
      output.push(statement.text);
      return;
    case "output": {
      const value = need(unblank(evaluate(statement.value, frame)));
      if (value !== null) output.push(value);
      return;
    }
    case "if":
      run(holds(statement.condition, frame) ? statement.body : statement.otherwise, frame, output);
      return;
    case "for":
      runLoop(statement, frame, output);
      return;
    case "set": {
      const value = ownCopy(evaluate(statement.value, frame));
      if (statement.attribute === undefined) assign(statement.target, value, frame);
      else namespaceOf(statement.target, frame).set(statement.attribute, value);
      return;
    }
    case "with": {
      const inner = within(frame);
      for (const [target, value] of statement.bindings) assign(target, evaluate(value, frame), inner);
      run(statement.body, inner, output);
      return;
    }
    case "macro":
      frame.names.set(statement.name, toCallable(statement, frame));
      return;
  }
}

function within(outer: Frame): Frame {
  return { environment: outer.environment, render, names: new Map(), outer };
}

/** After `{% set mine = theirs %}`, a template may change `mine`. */
function ownCopy(value: Py): Py {
  if (!Object.isFrozen(value)) return value;
  if (Array.isArray(value)) return [...itemsOf(value)];
  return isMapping(value) ? new Map(entriesOf(value)) : value;
}

function namespaceOf(target: Target, frame: Frame): Namespace {
  const namespace = typeof target === "string" ? resolve(target, frame) : null;
  if (!(namespace instanceof Namespace)) throw failed("`set` can change only the attributes of a namespace()");
  return namespace;
}

function assign(target: Target, value: Py, frame: Frame): void {
  if (typeof target === "string") {
    frame.names.set(target, value);
    return;
  }
  const items = itemsOf(value);
  if (items.length !== target.length)
    throw failed(`${items.length} values cannot be unpacked into ${target.length} names`);
  for (const [index, part] of target.entries()) assign(part, items[index] ?? null, frame);
}

function runLoop({ target, items, condition, body, otherwise }: Loop, frame: Frame, output: Py[]): void {
  const frameFor = (item: Py): Frame => {
    const inner = within(frame);
    assign(target, item, inner);
    return inner;
  };
  const chosen = itemsOf(unblank(evaluate(items, frame))).filter(
    (item) => !condition || holds(condition, frameFor(item)),
  );
  if (chosen.length === 0) run(otherwise, within(frame), output);
  for (const [index, item] of chosen.entries()) {
    spend();
    const inner = frameFor(item);
    inner.names.set(
      "loop",
      new LazyMapping(
        () => [],
        (name) => loopAttribute(name, index, chosen),
      ),
    );
    run(body, inner, output);
  }
}

function loopAttribute(name: Scalar, index: number, items: readonly Py[]): Py | undefined {
  switch (name) {
    case "index":
      return BigInt(index + 1);
    case "index0":
      return BigInt(index);
    case "revindex":
      return BigInt(items.length - index);
    case "revindex0":
      return BigInt(items.length - index - 1);
    case "length":
      return BigInt(items.length);
    case "first":
      return index === 0;
    case "last":
      return index === items.length - 1;
    case "previtem":
      return items[index - 1];
    case "nextitem":
      return items[index + 1];
    case "cycle":
      return ({ positional }) => positional[index % positional.length] ?? null;
    default:
      return undefined;
  }
}

function toCallable({ parameters, body }: Macro, outer: Frame): Callable {
  return (args) => {
    const frame = within(outer);
    const given = bind([...parameters.keys()].join(" "), args);
    for (const [index, [name, fallback]] of [...parameters].entries()) {
      const value = given[index];
      if (value !== undefined) frame.names.set(name, value);
      else frame.names.set(name, fallback ? evaluate(fallback, frame) : notDefined(name));
    }
    return render(body, frame);
  };
}
