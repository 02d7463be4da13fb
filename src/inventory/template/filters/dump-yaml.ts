import { floatText, type Scalar } from "../../data.ts";
import { resolvePlain } from "../../yaml/resolve.ts";
import { spend, spendOnText } from "../budget.ts";
import { compare, entriesOf, isMapping, isScalar, type Py, toText } from "../values.ts";

export interface YamlStyle {
  readonly indent: number;
  /** Whether collections go in brackets. Undefined: only those that hold no other collection. */
  readonly flow: boolean | undefined;
  readonly sortKeys: boolean;
  readonly width: number;
}

const needsQuotes = /^(?:[#,[\]{}&*!|>'"%@` ]|[-?:](?: |$)|---|\.\.\.|(?:<<|=)$)| #|:(?: |$)| $/;

/** YAML laid out as PyYAML does, except that a long text is not folded, and one of several lines gets double quotes. */
export function dumpYaml(value: Py, style: YamlStyle): string {
  const writer = new Writer({ ...style, indent: style.indent > 1 && style.indent < 10 ? style.indent : 2 });
  writer.node(value, -1, "item");
  return `${writer.text}\n`;
}

function isCollection(value: Py): boolean {
  return Array.isArray(value) || isMapping(value);
}

function scalarText(value: Py, inFlow: boolean): string {
  if (typeof value === "number")
    return floatText(value)
      .replace(/^(-?\d)e/, "$1.0e")
      .replace(/inf|nan/, ".$&");
  if (typeof value !== "string") return isScalar(value) ? String(value) : toText(value);
  if (/\p{Cc}/u.test(value)) return JSON.stringify(value);
  const isPlain = resolvePlain(value) === value && !needsQuotes.test(value) && !(inFlow && /[,?[\]{}:]/.test(value));
  return isPlain ? value : `'${value.replaceAll("'", "''")}'`;
}

class Writer {
  text = "";
  #column = 0;
  readonly #style: YamlStyle;

  constructor(style: YamlStyle) {
    this.#style = style;
  }

  /** `margin` is that of the enclosing collection; an "item" follows a dash or starts the text, a "value" follows a key. */
  node(value: Py, margin: number, place: "item" | "value" | "flow"): void {
    spend();
    const space = place !== "flow" && this.#column > 0 ? " " : "";
    if (!Array.isArray(value) && !isMapping(value)) {
      this.#write(space + scalarText(value, place === "flow"));
      return;
    }
    const isList = Array.isArray(value);
    const entries = isList ? value.map((item): [Scalar, Py] => [null, item]) : entriesOf(value);
    if (!isList && this.#style.sortKeys && entries.every(([key]) => typeof key === typeof entries[0]?.[0])) {
      entries.sort(([a], [b]) => compare(a, b));
    }
    const inner = Math.max(margin, 0) + this.#style.indent;
    if (
      place === "flow" ||
      entries.length === 0 ||
      (this.#style.flow ?? !entries.some(([, item]) => isCollection(item)))
    ) {
      this.#write(space);
      this.#flow(entries, isList, inner);
    } else {
      // A list below a key is not indented.
      this.#block(
        entries,
        isList,
        margin < 0 || (isList && place === "value") ? Math.max(margin, 0) : inner,
        place === "item",
      );
    }
  }

  #block(entries: readonly [Scalar, Py][], isList: boolean, margin: number, startsOnThisLine: boolean): void {
    for (const [index, [key, item]] of entries.entries()) {
      if (index === 0 && startsOnThisLine) this.#write(" ".repeat(margin - this.#column));
      else this.#newLine(margin);
      this.#write(isList ? "-" : `${scalarText(key, false)}:`);
      this.node(item, margin, isList ? "item" : "value");
    }
  }

  #flow(entries: readonly [Scalar, Py][], isList: boolean, margin: number): void {
    this.#write(isList ? "[" : "{");
    for (const [index, [key, item]] of entries.entries()) {
      if (index > 0) this.#write(",");
      if (this.#column > this.#style.width) this.#newLine(margin);
      else if (index > 0) this.#write(" ");
      if (!isList) this.#write(`${scalarText(key, true)}: `);
      this.node(item, margin, "flow");
    }
    this.#write(isList ? "]" : "}");
  }

  #newLine(margin: number): void {
    this.#write(`\n${" ".repeat(margin)}`);
    this.#column = margin;
  }

  #write(text: string): void {
    spendOnText(text.length);
    this.text += text;
    this.#column += text.length;
  }
}
