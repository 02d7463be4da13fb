import type { Scalar } from "../data.ts";
import { limits } from "../limits.ts";
import { OverBudget } from "./budget.ts";
import { badSyntax, type Failure } from "./failure.ts";
import type { Token } from "./lexer.ts";
import type { Comparison } from "./operators.ts";
import type { ArgumentList, Expression, Target } from "./syntax.ts";

/** From the loosest binding to the tightest. */
const arithmeticLevels = [["+", "-"], ["~"], ["*", "//", "/", "%"], ["**"]] as const;
const constants = new Map<string, Scalar>(
  Object.entries({ true: true, True: true, false: false, False: false, none: null, None: null }),
);
const noArguments: ArgumentList = { positional: [], keywords: new Map() };

/** Parses the tokens of one tag by Jinja's grammar. */
export class ExpressionParser {
  readonly #tokens: readonly Token[];
  #index = 0;
  #depth = 0;

  constructor(tokens: readonly Token[]) {
    this.#tokens = tokens;
  }

  get atEnd(): boolean {
    return this.#index >= this.#tokens.length;
  }

  at(text: string, offset = 0): boolean {
    return this.#tokens[this.#index + offset]?.text === text;
  }

  take<Text extends string>(...choices: readonly Text[]): Text | undefined {
    const found = choices.find((text) => this.at(text));
    if (found) this.#index++;
    return found;
  }

  expect(text: string): void {
    if (!this.take(text)) throw this.#unexpected(`\`${text}\``);
  }

  expectEnd(): void {
    if (!this.atEnd) throw this.#unexpected("the end of the tag");
  }

  name(): string {
    const token = this.#tokens[this.#index];
    if (token?.kind !== "name") throw this.#unexpected("a name");
    this.#index++;
    return token.text;
  }

  #unexpected(wanted: string): Failure {
    const token = this.#tokens[this.#index];
    const found = token?.kind === "operator" ? `\`${token.text}\`` : `a ${token?.kind}`;
    return badSyntax(token ? `expected ${wanted}, but found ${found}` : `expected ${wanted}`);
  }

  /** Comma-separated entries up to and including the closer. */
  entries<T>(closer: string, parseEntry: () => T): T[] {
    const entries: T[] = [];
    while (!this.at(closer)) {
      entries.push(parseEntry());
      if (!this.take(",")) break;
    }
    this.expect(closer);
    return entries;
  }

  target(): Target {
    const one = (): Target => (this.take("(") ? this.entries(")", one) : this.name());
    const first = one();
    if (!this.at(",")) return first;
    const targets = [first];
    while (this.take(",")) targets.push(one());
    return targets;
  }

  /** An expression, or several with commas between. */
  tuple(parseItem = (): Expression => this.expression()): Expression {
    const first = parseItem();
    if (!this.at(",")) return first;
    const items = [first];
    while (this.take(",") && !this.atEnd && !this.at(")")) items.push(parseItem());
    return { kind: "tuple", items };
  }

  expression(): Expression {
    if (++this.#depth > limits.nesting) throw new OverBudget("an expression is nested too deeply", limits.nesting);
    let chosen = this.or();
    while (this.take("if")) {
      const condition = this.or();
      chosen = { kind: "choice", condition, chosen, otherwise: this.take("else") && this.expression() };
    }
    this.#depth--;
    return chosen;
  }

  /** An expression with no `if` of its own. */
  or(): Expression {
    let left = this.#and();
    while (this.take("or")) left = { kind: "binary", operator: "or", left, right: this.#and() };
    return left;
  }

  #and(): Expression {
    let left = this.#not();
    while (this.take("and")) left = { kind: "binary", operator: "and", left, right: this.#not() };
    return left;
  }

  #not(): Expression {
    if (this.take("not")) return { kind: "not", operand: this.#not() };
    const first = this.#arithmetic(0);
    const rest: [Comparison, Expression][] = [];
    for (let operator = this.#comparison(); operator; operator = this.#comparison())
      rest.push([operator, this.#arithmetic(0)]);
    return rest.length > 0 ? { kind: "compare", first, rest } : first;
  }

  #comparison(): Comparison | undefined {
    if (!this.at("not") || !this.at("in", 1)) return this.take("==", "!=", "<", "<=", ">", ">=", "in");
    this.#index += 2;
    return "not in";
  }

  #arithmetic(level: number): Expression {
    const operators = arithmeticLevels[level];
    if (!operators) return this.filters(this.#unary());
    let left = this.#arithmetic(level + 1);
    for (let operator = this.take(...operators); operator; operator = this.take(...operators)) {
      left = { kind: "binary", operator, left, right: this.#arithmetic(level + 1) };
    }
    return left;
  }

  #unary(): Expression {
    const sign = this.take("-", "+");
    return sign
      ? { kind: sign === "-" ? "negative" : "positive", operand: this.#unary() }
      : this.#postfixes(this.#primary());
  }

  #primary(): Expression {
    if (this.take("[")) return { kind: "list", items: this.entries("]", () => this.expression()) };
    if (this.take("{")) return { kind: "dict", pairs: this.entries("}", () => this.#pair()) };
    if (this.take("(")) {
      const inner: Expression = this.at(")") ? { kind: "tuple", items: [] } : this.tuple();
      this.expect(")");
      return inner;
    }
    const token = this.#tokens[this.#index];
    if (!token || token.kind === "operator") throw this.#unexpected("a value");
    this.#index++;
    let value = token.kind === "name" ? constants.get(token.text) : token.value;
    if (value === undefined) return { kind: "name", name: token.text };
    while (typeof value === "string" && typeof this.#tokens[this.#index]?.value === "string") {
      value += this.#tokens[this.#index++]?.value;
    }
    return { kind: "literal", value };
  }

  #pair(): [Expression, Expression] {
    const key = this.expression();
    this.expect(":");
    return [key, this.expression()];
  }

  #postfixes(start: Expression): Expression {
    for (let target = start; ; ) {
      if (this.take(".")) target = this.#dotted(target);
      else if (this.take("[")) target = this.#subscript(target);
      else if (this.take("(")) target = { kind: "call", target, args: this.#arguments() };
      else return target;
    }
  }

  #dotted(target: Expression): Expression {
    const isIndex = typeof this.#tokens[this.#index]?.value === "bigint";
    return isIndex ? { kind: "item", target, key: this.#primary() } : { kind: "attribute", target, name: this.name() };
  }

  #subscript(target: Expression): Expression {
    const bounds: (Expression | undefined)[] = [];
    do bounds.push(this.at(":") || this.at("]") ? undefined : this.expression());
    while (bounds.length < 3 && this.take(":"));
    const [key] = bounds;
    if (bounds.length === 1 && !key) throw this.#unexpected("a key");
    this.expect("]");
    return bounds.length === 1 && key ? { kind: "item", target, key } : { kind: "slice", target, bounds };
  }

  #arguments(): ArgumentList {
    const positional: Expression[] = [];
    const keywords = new Map<string, Expression>();
    let spread: Expression | undefined;
    let keywordSpread: Expression | undefined;
    this.entries(")", () => {
      if (this.take("*")) {
        spread = this.expression();
      } else if (this.take("**")) {
        keywordSpread = this.expression();
      } else if (this.at("=", 1)) {
        const name = this.name();
        this.expect("=");
        keywords.set(name, this.expression());
      } else if (keywords.size > 0 || spread || keywordSpread) {
        throw this.#unexpected("name=value");
      } else {
        positional.push(this.expression());
      }
    });
    return { positional, keywords, spread, keywordSpread };
  }

  /** Any `| filter` and `is test` that follow. */
  filters(start: Expression): Expression {
    for (let target = start; ; ) {
      if (this.take("|")) target = this.filter(target);
      else if (this.take("is"))
        target = this.take("not") ? { kind: "not", operand: this.#test(target) } : this.#test(target);
      else return target;
    }
  }

  filter(target: Expression): Expression {
    return { kind: "filter", target, name: this.#dottedName(), args: this.take("(") ? this.#arguments() : noArguments };
  }

  #test(target: Expression): Expression {
    const name = this.#dottedName();
    if (this.take("(")) return { kind: "test", target, name, args: this.#arguments() };
    // One argument may follow with no brackets, as in `is divisibleby 3`.
    const next = this.#tokens[this.#index];
    const hasArgument =
      next?.kind === "operator" ? this.at("[") || this.at("{") : next && !["else", "or", "and"].includes(next.text);
    const positional = hasArgument ? [this.#postfixes(this.#primary())] : [];
    return { kind: "test", target, name, args: { ...noArguments, positional } };
  }

  #dottedName(): string {
    let name = this.name();
    while (this.take(".")) name += `.${this.name()}`;
    return name;
  }
}
