import { limits, tooLarge } from "../limits.ts";
import type { Cursor } from "./cursor.ts";
import { scanBlock, scanPlain, scanQuoted } from "./scalars.ts";

type Indicator = "---" | "..." | "[" | "]" | "{" | "}" | "," | "-" | "?" | ":";
export type TokenKind =
  Indicator | "mapping" | "sequence" | "dedent" | "directive" | "alias" | "anchor" | "tag" | "plain" | "quoted" | "end";

export interface Token {
  readonly kind: TokenKind;
  readonly text: string;
  readonly line: number;
}

/** A token that turns out to start a key if a `:` follows on its line. */
interface PossibleKey {
  readonly index: number;
  readonly position: number;
  readonly line: number;
  readonly column: number;
  /** It stands where only a key can. */
  readonly required: boolean;
}

const longestKey = 1024;
const simpleKey = /\w[\w.-]{0,200}(?=:[ \n])/y;
const anchorName = /[\w-]+(?=[\s?:,\]}%@`]|$)/y;
const tagText = /!<[^>\s]*>|![\w\-;/?:@&=+$.%!~*'()]*/y;

/**
 * Splits YAML into tokens by libyaml's rules, which are the ones Ansible runs on. They are laxer than YAML 1.2 about
 * the indentation of brackets and quotes, and real inventories rely on that. Every key gets a `?` token before it.
 */
export class Scanner {
  readonly #cursor: Cursor;
  readonly #queue: Token[] = [];
  #next: Token | undefined;
  /** How many tokens have left the queue. */
  #taken = 0;
  #indent = -1;
  readonly #outerIndents: number[] = [];
  #key: PossibleKey | undefined;
  /** One entry for each open bracket. */
  readonly #outerKeys: (PossibleKey | undefined)[] = [];
  #inFlow = false;
  #keyAllowed = true;

  constructor(cursor: Cursor) {
    this.#cursor = cursor;
  }

  peek(): Token {
    while (!this.#next) {
      if (this.#queue.length === 0 || this.#mayStartKey()) {
        this.#scan();
      } else {
        this.#next = this.#queue.shift();
        this.#taken++;
      }
    }
    return this.#next;
  }

  next(): Token {
    const token = this.peek();
    this.#next = undefined;
    return token;
  }

  #mayStartKey(): boolean {
    this.#forgetStaleKeys();
    return (
      this.#key?.index === this.#taken || (this.#inFlow && this.#outerKeys.some((key) => key?.index === this.#taken))
    );
  }

  #forgetStaleKeys(): void {
    this.#key = this.#unlessStale(this.#key);
    for (let level = 0; level < this.#outerKeys.length; level++) {
      this.#outerKeys[level] = this.#unlessStale(this.#outerKeys[level]);
    }
  }

  #unlessStale(key: PossibleKey | undefined): PossibleKey | undefined {
    if (key?.line === this.#cursor.line && key.position + longestKey >= this.#cursor.position) return key;
    this.#refuseIfRequired(key);
    return undefined;
  }

  #refuseIfRequired(key: PossibleKey | undefined): void {
    if (!key?.required) return;
    throw this.#cursor.error(
      "expected `key: value`",
      "put a colon and a space after the key, or indent the line",
      key.line,
    );
  }

  #dropKey(): void {
    this.#refuseIfRequired(this.#key);
    this.#key = undefined;
  }

  #notePossibleKey(): void {
    if (!this.#keyAllowed) return;
    this.#dropKey();
    const { position, line, column } = this.#cursor;
    const required = !this.#inFlow && this.#indent === column;
    this.#key = { index: this.#taken + this.#queue.length, position, line, column, required };
    this.#keyAllowed = false;
  }

  #emit(kind: TokenKind, text = "", line = this.#cursor.line): void {
    this.#queue.push({ kind, text, line });
  }

  #emitIndicator(indicator: Indicator, keyAllowed: boolean): void {
    this.#emit(indicator);
    this.#cursor.position += indicator.length;
    this.#keyAllowed = keyAllowed;
  }

  #indentTo(column: number): boolean {
    if (this.#inFlow || column <= this.#indent) return false;
    this.#outerIndents.push(this.#indent);
    this.#indent = column;
    return true;
  }

  #dedentTo(column: number): void {
    while (!this.#inFlow && this.#indent > column) {
      this.#emit("dedent");
      this.#indent = this.#outerIndents.pop() ?? -1;
    }
  }

  #skipToToken(): void {
    const cursor = this.#cursor;
    for (let character = cursor.peek(); ; character = cursor.peek()) {
      if (character === " " || (character === "\t" && (this.#inFlow || !this.#keyAllowed))) cursor.position++;
      else if (character === "#") cursor.restOfLine();
      else if (cursor.takeLineEnd()) this.#keyAllowed ||= !this.#inFlow;
      else return;
    }
  }

  #scan(): void {
    const cursor = this.#cursor;
    this.#skipToToken();
    this.#forgetStaleKeys();
    this.#dedentTo(cursor.column);
    if (this.#keyAllowed && !this.#inFlow && this.#scanSimpleKey()) return;

    const character = cursor.peek();
    if (character === "" || (character === "%" && cursor.column === 0) || cursor.atDocumentMarker()) {
      this.#scanBoundary(character);
    } else if (character === "[" || character === "{") {
      this.#openBracket(character);
    } else if (character === "]" || character === "}" || character === ",") {
      this.#dropKey();
      if (character !== ",") this.#key = this.#outerKeys.pop();
      this.#inFlow = this.#outerKeys.length > 0;
      this.#emitIndicator(character, character === ",");
    } else if (character === ":" && this.#key && (this.#inFlow || cursor.isGap(1))) {
      this.#confirmKey(this.#key);
    } else if ((character === "-" || character === "?" || character === ":") && this.#isIndicator(character)) {
      this.#scanEntry(character);
    } else if ((character === "|" || character === ">") && !this.#inFlow) {
      const { line } = cursor;
      this.#dropKey();
      this.#emit("quoted", scanBlock(cursor, this.#indent), line);
      this.#keyAllowed = true;
    } else {
      this.#notePossibleKey();
      this.#scanNodeStart(character);
    }
  }

  /** Most of an inventory is plain words with a colon, which need no guessing at what they will turn out to be. */
  #scanSimpleKey(): boolean {
    const { column } = this.#cursor;
    const key = this.#cursor.take(simpleKey);
    if (key === "") return false;
    this.#dropKey();
    if (this.#indentTo(column)) this.#emit("mapping");
    this.#emit("?");
    this.#emit("plain", key);
    this.#emitIndicator(":", false);
    return true;
  }

  #isIndicator(character: string): boolean {
    return this.#cursor.isGap(1) || (this.#inFlow && character !== "-");
  }

  #scanBoundary(character: string): void {
    this.#dedentTo(-1);
    this.#dropKey();
    if (character === "") {
      this.#outerKeys.fill(undefined);
      this.#emit("end");
    } else if (character === "%") {
      this.#emit("directive", this.#cursor.restOfLine());
    } else {
      this.#emitIndicator(character === "-" ? "---" : "...", false);
    }
  }

  #openBracket(bracket: "[" | "{"): void {
    this.#notePossibleKey();
    if (this.#outerKeys.push(this.#key) > limits.nesting) {
      throw tooLarge(
        { file: this.#cursor.file, line: this.#cursor.line },
        "a value is nested too deeply",
        limits.nesting,
      );
    }
    this.#key = undefined;
    this.#inFlow = true;
    this.#emitIndicator(bracket, true);
  }

  #confirmKey({ index, column, line }: PossibleKey): void {
    const place = index - this.#taken;
    this.#queue.splice(place, 0, { kind: "?", text: "", line });
    if (this.#indentTo(column)) this.#queue.splice(place, 0, { kind: "mapping", text: "", line });
    this.#key = undefined;
    this.#emitIndicator(":", false);
  }

  #scanEntry(indicator: "-" | "?" | ":"): void {
    if (!this.#inFlow && !this.#keyAllowed) {
      throw this.#cursor.error(
        `a \`${indicator}\` is not allowed here`,
        "check the indentation of this line and the one above, or quote the value",
      );
    }
    if (this.#indentTo(this.#cursor.column)) this.#emit(indicator === "-" ? "sequence" : "mapping");
    this.#dropKey();
    this.#emitIndicator(indicator, indicator === "-" || !this.#inFlow);
  }

  #scanNodeStart(character: string): void {
    const cursor = this.#cursor;
    const { line } = cursor;
    if (character === '"' || character === "'") {
      this.#emit("quoted", scanQuoted(cursor), line);
    } else if (character === "*" || character === "&") {
      cursor.position++;
      const name = cursor.take(anchorName);
      if (name === "")
        throw cursor.error(`a value starts with \`${character}\`, but is no anchor or alias`, "quote it");
      this.#emit(character === "*" ? "alias" : "anchor", name);
    } else if (character === "!") {
      this.#emit("tag", cursor.take(tagText));
      if (!cursor.isGap() && !(this.#inFlow && cursor.peek() === ","))
        throw cursor.error("a value starts with `!`, but is no tag", "quote it");
    } else if (character === "\t") {
      throw cursor.tabError();
    } else if ("%@`|>".includes(character)) {
      throw cursor.error(`a value cannot start with ${character}`, "quote it");
    } else {
      this.#emit("plain", scanPlain(cursor, this.#indent + 1, this.#inFlow), line);
      this.#keyAllowed = cursor.line > line && cursor.atLineStart();
    }
  }
}
