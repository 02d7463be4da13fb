import type { KubekeelError } from "../../errors.ts";
import { syntaxError } from "../failures.ts";

/** A position in YAML text. */
export class Cursor {
  readonly text: string;
  readonly file: string;
  position = 0;
  line = 1;
  #lineStart = 0;

  constructor(text: string, file: string) {
    this.text = text;
    this.file = file;
  }

  get column(): number {
    return this.position - this.#lineStart;
  }

  /** Empty at the end of the text. */
  peek(offset = 0): string {
    return this.text.charAt(this.position + offset);
  }

  /** Whether white space or the end of the text is at the offset. */
  isGap(offset = 0): boolean {
    const character = this.peek(offset);
    return character === " " || character === "\n" || character === "\t" || character === "";
  }

  /** Moves past what a sticky pattern matches, which must lie within the line. */
  take(pattern: RegExp): string {
    const start = this.position;
    pattern.lastIndex = start;
    if (pattern.test(this.text)) this.position = pattern.lastIndex;
    return this.text.slice(start, this.position);
  }

  takeLineEnd(): boolean {
    if (this.peek() !== "\n") return false;
    this.#lineStart = ++this.position;
    this.line++;
    return true;
  }

  restOfLine(): string {
    const start = this.position;
    const end = this.text.indexOf("\n", start);
    this.position = end === -1 ? this.text.length : end;
    return this.text.slice(start, this.position);
  }

  /** Whether only indentation lies before the position. */
  atLineStart(): boolean {
    let start = this.position;
    while (this.text[start - 1] === " " || this.text[start - 1] === "\t") start--;
    return start === this.#lineStart;
  }

  atDocumentMarker(): boolean {
    if (this.column !== 0) return false;
    return (this.text.startsWith("---", this.position) || this.text.startsWith("...", this.position)) && this.isGap(3);
  }

  error(cause: string, fix: string, line = this.line): KubekeelError {
    const nearby = this.text.split("\n", line).slice(-2);
    if (nearby.some((text) => /(?:^ *|[:-])\xa0/.test(text))) {
      return syntaxError(
        { file: this.file, line },
        `${cause}; this line or the one above has a no-break space`,
        "replace it with a plain space",
      );
    }
    return syntaxError({ file: this.file, line }, cause, fix);
  }

  tabError(): KubekeelError {
    return this.error("a tab is used for indentation", "indent with spaces");
  }
}
