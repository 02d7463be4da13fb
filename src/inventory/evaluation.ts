import { KubekeelError, type Origin } from "../errors.ts";
import { type Data, Dict, integerValue, isList, keyText, type Scalar, Timestamp, Unsafe, Vaulted } from "./data.ts";
import { limits, tooLarge } from "./limits.ts";
import { OverBudget, spend, spendOnText, withinBudget } from "./template/budget.ts";
import type { Environment } from "./template/builtin.ts";
import { attempt, Failure, failed } from "./template/failure.ts";
import { isTemplate } from "./template/lexer.ts";
import { parseTemplate } from "./template/parse.ts";
import { renderTemplate } from "./template/render.ts";
import type { Template } from "./template/syntax.ts";
import { entriesOf, isMapping, isScalar, LazyMapping, omit, type Py, wrongType } from "./template/values.ts";
import type { Value } from "./types.ts";
import type { Vault } from "./vault.ts";

/** Where a value is written. */
export interface Place extends Origin {
  /** The variable, or the path to a value within it. */
  readonly name: string;
  readonly secret?: boolean;
}

/** A value that is rendered at most once. */
export interface Cell {
  readonly place: Place;
  readonly data: Data;
  readonly environment: Environment;
  result?: { readonly value: Py; readonly secret: boolean };
}

const longestExpression = 200;

/** Renders values on demand, and keeps track of cycles and of what has touched a secret. */
export class Evaluation {
  readonly #vault: Vault;
  readonly #secrets: Set<string>;
  readonly #templates = new Map<string, Template>();
  readonly #underway: Cell[] = [];
  #touchedSecret = false;

  constructor(vault: Vault, secrets: Set<string>) {
    this.#vault = vault;
    this.#secrets = secrets;
  }

  /** Whether the last `finish` used anything secret, even if it failed. */
  get touchedSecret(): boolean {
    return this.#touchedSecret;
  }

  markSecret(text: string): void {
    this.#touchedSecret = true;
    if (text.trim() !== "") this.#secrets.add(text.trim());
  }

  /** Renders a variable to the last leaf, within the limits. Throws a coded error. */
  finish(read: () => Py | undefined, at: Origin | undefined): Value | undefined {
    this.#touchedSecret = false;
    try {
      return withinBudget(() => {
        const value = read();
        return value === undefined || value === omit ? undefined : toPlain(value);
      });
    } catch (error) {
      if (error instanceof OverBudget) throw tooLarge(at, error.message, error.limit);
      // The stack has run out, or a text or number has outgrown what JavaScript can hold.
      const failure =
        error instanceof RangeError ? failed("the template recurses too deeply, or a value is out of range") : error;
      throw failure instanceof Failure ? toError(failure, at) : failure;
    }
  }

  read(cell: Cell): Py {
    if (!cell.result) {
      if (this.#underway.includes(cell)) return this.#cycle(cell);
      if (this.#underway.length >= limits.variableChain) {
        throw new OverBudget("too many variables wait for one another", limits.variableChain);
      }
      const outer = this.#touchedSecret;
      this.#touchedSecret = false;
      this.#underway.push(cell);
      try {
        const value = this.#render(cell.data, cell.place, cell.environment);
        cell.result = { value, secret: this.#touchedSecret };
      } finally {
        this.#underway.pop();
        this.#touchedSecret ||= outer;
      }
    }
    this.#touchedSecret ||= cell.result.secret;
    return cell.result.value;
  }

  #cycle(cell: Cell): Failure {
    const names = [...this.#underway.slice(this.#underway.indexOf(cell)), cell].map(({ place }) => place.name);
    return new Failure(
      "template-cycle",
      `variables refer to each other: ${names.join(" > ")}`,
      "give one of them a value of its own",
    );
  }

  #render(data: Data, place: Place, environment: Environment): Py {
    spend();
    this.#touchedSecret ||= place.secret === true;
    if (data instanceof Dict) return this.#lazy(data, place, environment);
    if (isList(data)) return freeze(data.map((item) => this.#render(item, place, environment)));
    if (data instanceof Vaulted) return this.#decrypt(data, place);

    const written = data instanceof Unsafe ? data.text : data;
    const isRendered = typeof data === "string" && isTemplate(data);
    const value = isRendered ? this.#renderText(data, place, environment) : written;
    const isSecret = place.secret || (isRendered && this.#touchedSecret);
    if (isSecret && (typeof value === "string" || typeof value === "bigint")) this.markSecret(String(value));
    return value;
  }

  /** A mapping's values are rendered apart, so that one may refer to another, and a broken one harms no other. */
  #lazy(dict: Dict, place: Place, environment: Environment): Py {
    const cells = new Map<Scalar, Cell>();
    const get = (key: Scalar): Py | undefined => {
      const data = dict.get(key);
      if (data === undefined) return undefined;
      const line = place.line && (dict.lines.get(key) ?? place.line);
      const cell = cells.get(key) ?? {
        data,
        environment,
        place: { ...place, line, name: `${place.name}.${keyText(key)}` },
      };
      cells.set(key, cell);
      return this.read(cell);
    };
    return Object.freeze(new LazyMapping(() => dict.keys(), get));
  }

  #decrypt({ ciphertext }: Vaulted, { file, line }: Place): Py {
    this.#touchedSecret = true;
    const text = asFailure(() => this.#vault.decrypt(ciphertext, { file, line }).toString());
    if (typeof text === "string") this.markSecret(text);
    return text;
  }

  #renderText(source: string, place: Place, environment: Environment): Py {
    const value = attempt(() => {
      const template = this.#templates.get(source) ?? parseTemplate(source);
      this.#templates.set(source, template);
      return freeze(renderTemplate(template, source, environment));
    });
    locate(value, source, place);
    return value;
  }
}

/** Gives a place to each failure in a rendered value that has none yet. */
function locate(value: Py, source: string, place: Place): void {
  if (Array.isArray(value) || value instanceof Map) {
    for (const item of value.values()) {
      if (item instanceof Failure) locate(item, source, place);
    }
  }
  if (!(value instanceof Failure) || value.at) return;
  value.at = { file: place.file, line: place.line };
  // A password with `{{` in it is no template, and must not be shown as a broken one.
  const mayBePassword = value.code === "template-syntax" && /pass|secret|token|key/i.test(place.name);
  value.expression = place.secret || mayBePassword ? undefined : (value.expression ?? source);
}

/** Turns a coded error into a failure, which matters only if the value is needed. */
export function asFailure<T>(compute: () => T): T | Failure {
  try {
    return compute();
  } catch (error) {
    if (!(error instanceof KubekeelError)) throw error;
    const { code, cause, fix, at } = error.problems[0];
    return Object.assign(new Failure(code, cause, fix), { at });
  }
}

/** Templates share a variable's value, so none may change it. */
export function freeze(value: Py): Py {
  if ((Array.isArray(value) || value instanceof Map) && !Object.isFrozen(value)) {
    Object.freeze(value);
    for (const item of value.values()) freeze(item);
  }
  return value;
}

function toPlain(value: Py): Value {
  spend();
  if (typeof value === "string") spendOnText(value.length);
  if (typeof value === "bigint") return integerValue(value);
  if (isScalar(value)) return value;
  if (value instanceof Timestamp) return value.iso;
  // A copy of a collection costs several times what a step does.
  spend(8);
  if (Array.isArray(value)) return value.filter((item) => item !== omit).map(toPlain);
  if (!isMapping(value)) throw wrongType(value, "a value that a variable can hold");
  const entries = entriesOf(value).filter(([, item]) => item !== omit);
  return Object.fromEntries(entries.map(([key, item]) => [keyText(key), toPlain(item)]));
}

function toError({ code, cause, fix, at, expression }: Failure, fallback: Origin | undefined): KubekeelError {
  const oneLine = expression?.replace(/\s+/g, " ").trim();
  const shown = oneLine && oneLine.length > longestExpression ? `${oneLine.slice(0, longestExpression)}…` : oneLine;
  return new KubekeelError({ code, at: at ?? fallback, cause: shown ? `${cause}, in ${shown}` : cause, fix });
}
