import { attempt, badSyntax, blame, Failure, unsupported } from "./failure.ts";
import { type Piece, splitTemplate } from "./lexer.ts";
import { ExpressionParser } from "./parse-expression.ts";
import type { Action, Expression, Statement, Target, Template } from "./syntax.ts";

const unsupportedStatements = [
  "include",
  "import",
  "from",
  "extends",
  "block",
  "call",
  "do",
  "break",
  "continue",
  "autoescape",
  "print",
];

export function parseTemplate(source: string): Template {
  if (source.startsWith("#jinja2:")) throw unsupported("a `#jinja2:` header");
  return new TemplateParser(splitTemplate(source)).body([]);
}

class TemplateParser {
  readonly #pieces: readonly Piece[];
  #index = 0;

  constructor(pieces: readonly Piece[]) {
    this.#pieces = pieces;
  }

  /** The statements before the first of `enders`, which is left unread. */
  body(enders: readonly string[]): Statement[] {
    const statements: Statement[] = [];
    while (this.#index < this.#pieces.length) {
      if (enders.some((keyword) => this.#at(keyword))) return statements;
      statements.push(this.#statement());
    }
    if (enders.length > 0) throw badSyntax(`\`{% ${enders.at(-1)} %}\` is missing`);
    return statements;
  }

  #at(keyword: string): boolean {
    const piece = this.#pieces[this.#index];
    return piece?.kind === "statement" && piece.tokens[0]?.text === keyword;
  }

  /** Reads a tag that holds only the keyword. */
  #take(keyword: string): boolean {
    if (!this.#at(keyword)) return false;
    const tag = new ExpressionParser(this.#pieces[this.#index++]?.tokens.slice(1) ?? []);
    tag.take(":");
    tag.expectEnd();
    return true;
  }

  #bodyUntil(ender: string): Statement[] {
    const body = this.body([ender]);
    this.#take(ender);
    return body;
  }

  #statement(continuesIf = false): Statement {
    const { kind, source = "", tokens = [] } = this.#pieces[this.#index++] ?? {};
    if (kind === "text") return { kind, text: source, source: "" };
    const tag = new ExpressionParser(tokens);
    const action = attempt((): Action => {
      const parsed: Action = kind === "output" ? { kind, value: tag.tuple() } : this.#action(tag, continuesIf);
      if (parsed.kind === "if" || parsed.kind === "for") tag.take(":");
      tag.expectEnd();
      return parsed;
    });
    if (action instanceof Failure) throw blame(action, source);
    return { ...action, source };
  }

  #action(tag: ExpressionParser, continuesIf: boolean): Action {
    const keyword = tag.name();
    if (keyword === "if" || continuesIf) return this.#if(tag);
    if (keyword === "for") return this.#for(tag);
    if (keyword === "set") return this.#set(tag);
    if (keyword === "with") return this.#with(tag);
    if (keyword === "macro") return this.#macro(tag);
    if (keyword === "filter") {
      return { kind: "output", value: tag.filters(tag.filter({ kind: "block", body: this.#bodyUntil("endfilter") })) };
    }
    if (unsupportedStatements.includes(keyword)) throw unsupported(`the statement \`${keyword}\``);
    throw badSyntax("the statement is unknown, or out of place");
  }

  #if(tag: ExpressionParser): Action {
    const condition = tag.tuple(() => tag.or());
    const body = this.body(["elif", "else", "endif"]);
    if (this.#at("elif")) return { kind: "if", condition, body, otherwise: [this.#statement(true)] };
    this.#take("else");
    return { kind: "if", condition, body, otherwise: this.#bodyUntil("endif") };
  }

  #for(tag: ExpressionParser): Action {
    const target = tag.target();
    tag.expect("in");
    const items = tag.tuple(() => tag.or());
    const condition = tag.take("if") && tag.expression();
    if (tag.at("recursive")) throw unsupported("a recursive loop");
    const body = this.body(["else", "endfor"]);
    this.#take("else");
    return { kind: "for", target, items, condition, body, otherwise: this.#bodyUntil("endfor") };
  }

  #set(tag: ExpressionParser): Action {
    const target = tag.target();
    const attribute = tag.take(".") && tag.name();
    const value = tag.take("=") ? tag.tuple() : tag.filters({ kind: "block", body: this.#bodyUntil("endset") });
    return { kind: "set", target, attribute, value };
  }

  #with(tag: ExpressionParser): Action {
    const bindings: [Target, Expression][] = [];
    while (!tag.atEnd) {
      if (bindings.length > 0) tag.expect(",");
      const target = tag.target();
      tag.expect("=");
      bindings.push([target, tag.expression()]);
    }
    return { kind: "with", bindings, body: this.#bodyUntil("endwith") };
  }

  #macro(tag: ExpressionParser): Action {
    const name = tag.name();
    tag.expect("(");
    const parameters = new Map(tag.entries(")", () => [tag.name(), tag.take("=") && tag.expression()] as const));
    return { kind: "macro", name, parameters, body: this.#bodyUntil("endmacro") };
  }
}
