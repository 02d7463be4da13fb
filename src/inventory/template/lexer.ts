import type { Scalar } from "../data.ts";
import { decodeEscapes } from "../escapes.ts";
import { limits } from "../limits.ts";
import { spend } from "./budget.ts";
import { badSyntax, blame, type Failure } from "./failure.ts";

export interface Token {
  readonly kind: "name" | "operator" | "literal";
  /** As written. */
  readonly text: string;
  readonly value?: Scalar;
}

/** Text, or one `{{ … }}` or `{% … %}`. */
export interface Piece {
  readonly kind: "text" | "output" | "statement";
  readonly source: string;
  readonly tokens: readonly Token[];
}

const opening = /\{([{%#])([-+]?)/g;
const rawStart = /\s*raw\s*(?:-%\}\s*|%\})/y;
const rawEnd = /\{%([-+]?)\s*endraw\s*(?:\+%\}|-%\}\s*|%\}\n?)/g;
// Ansible sets Jinja's trim_blocks, so a statement or comment swallows the line end after it.
const commentEnd = /\+#\}|-#\}\s*|#\}\n?/g;
const statementEnd = /\+%\}|-%\}\s*|%\}\n?/y;
const outputEnd = /-\}\}\s*|\}\}/y;

const space = /\s+/y;
const float = /(?<!\.)\d+(?:_\d+)*(?:(?:\.\d+(?:_\d+)*)?e[+-]?\d+|\.\d+(?:_\d+)*)/iy;
const integer = /0b(?:_?[01])+|0o(?:_?[0-7])+|0x(?:_?[\da-f])+|[1-9](?:_?\d)*|0(?:_?0)*/iy;
const name = /[\p{L}_][\p{L}\p{N}_]*/uy;
const string = /'[^'\\]*(?:\\.[^'\\]*)*'|"[^"\\]*(?:\\.[^"\\]*)*"/sy;
const operator = /\/\/|\*\*|[=!<>]=|[-+*/%~[\](){}<>=.:|,;]/y;

export function isTemplate(text: string): boolean {
  return text.includes("{{") || text.includes("{%") || text.includes("{#");
}

export function splitTemplate(source: string): Piece[] {
  return new Lexer(source.replace(/\r\n?/g, "\n").replace(/\n$/, "")).pieces();
}

class Lexer {
  readonly #source: string;
  readonly #pieces: Piece[] = [];
  #position = 0;
  #tagStart = 0;

  constructor(source: string) {
    this.#source = source;
  }

  pieces(): Piece[] {
    for (
      let start = this.#position, tag = this.#find(opening);
      tag;
      start = this.#position, tag = this.#find(opening)
    ) {
      this.#tagStart = tag.index;
      this.#text(start, tag.index, tag[2]);
      if (tag[1] === "{") this.#tag("output", outputEnd);
      else if (tag[1] === "#") this.#closing(commentEnd, "the comment");
      else if (this.#find(rawStart)) this.#raw();
      else this.#tag("statement", statementEnd);
    }
    this.#text(this.#position, this.#source.length, "");
    return this.#pieces;
  }

  #find(pattern: RegExp): RegExpExecArray | null {
    pattern.lastIndex = this.#position;
    const match = pattern.exec(this.#source);
    if (match) this.#position = pattern.lastIndex;
    return match;
  }

  #error(cause: string): Failure {
    const [line = ""] = this.#source.slice(this.#tagStart).split("\n", 1);
    return blame(badSyntax(cause), line);
  }

  #closing(pattern: RegExp, what: string): RegExpExecArray {
    const match = this.#find(pattern);
    if (!match) throw this.#error(`${what} is not closed`);
    return match;
  }

  #text(start: number, end: number, nextSign: string | undefined): void {
    const whole = this.#source.slice(start, end);
    const source = nextSign === "-" ? whole.trimEnd() : whole;
    if (source !== "") this.#pieces.push({ kind: "text", source, tokens: [] });
  }

  #raw(): void {
    const start = this.#position;
    const end = this.#closing(rawEnd, "`raw`");
    this.#text(start, end.index, end[1]);
  }

  #tag(kind: "output" | "statement", end: RegExp): void {
    const tokens: Token[] = [];
    let openBrackets = 0;
    for (this.#find(space); openBrackets > 0 || !this.#find(end); this.#find(space)) {
      const token = this.#token(kind);
      if (token.kind === "operator" && "([{".includes(token.text)) openBrackets++;
      if (token.kind === "operator" && ")]}".includes(token.text)) openBrackets--;
      tokens.push(token);
    }
    this.#pieces.push({ kind, tokens, source: this.#source.slice(this.#tagStart, this.#position).trim() });
  }

  #token(within: "output" | "statement"): Token {
    spend(4);
    let text = this.#find(name)?.[0];
    if (text) return { kind: "name", text };
    text = this.#find(operator)?.[0];
    if (text) return { kind: "operator", text };
    text = this.#find(float)?.[0];
    if (text) return { kind: "literal", text, value: Number(text.replaceAll("_", "")) };
    text = this.#find(integer)?.[0];
    if (text && text.length > limits.integerDigits) throw this.#error("a number has too many digits");
    if (text) return { kind: "literal", text, value: BigInt(text.replaceAll("_", "")) };

    text = this.#find(string)?.[0];
    if (!text)
      throw this.#error(
        this.#position < this.#source.length
          ? "a quote is not closed, or a character is out of place"
          : "the tag is not closed",
      );
    // Ansible leaves the backslashes within `{{ }}` alone, so that '\1' needs no second one.
    const value = within === "output" ? text.slice(1, -1) : decodeEscapes(text.slice(1, -1));
    if (value === undefined) throw this.#error("a backslash escape is malformed");
    return { kind: "literal", text, value };
  }
}
