import type { KubekeelError, Origin } from "../../errors.ts";
import { type Data, Dict, isList, Unsafe, Vaulted } from "../data.ts";
import { limits, tooLarge } from "../limits.ts";
import { lineAt } from "../text.ts";
import { Cursor } from "./cursor.ts";
import { type DuplicateListener, MappingBuilder } from "./mapping.ts";
import { resolvePlain, resolveTagged } from "./resolve.ts";
import { Scanner, type Token, type TokenKind } from "./scanner.ts";

/** Where a node stands. Only a mapping's entry may be a list whose dashes are not indented. */
type Place = "flow" | "block" | "entry";

interface Anchored {
  readonly data: Data;
  /** How many values it stands for, with its own aliases expanded. */
  readonly size: number;
  readonly height: number;
}

// biome-ignore lint/suspicious/noControlCharactersInRegex: YAML forbids just these
const controlCharacter = /[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufffe\uffff]/;
const mergeKey = "<<";
const entryEnders: readonly TokenKind[] = ["?", ":", "dedent"];

/** One YAML document, as Ansible's loader reads it: YAML 1.1 by PyYAML's rules, with `!vault` and `!unsafe`. */
export function readYaml(written: string, file: string, onDuplicate?: DuplicateListener): Data {
  const text = written.replace(/^\uFEFF/, "").replace(/\r\n?|\x85/g, "\n");
  const cursor = new Cursor(text, file);
  const control = text.search(controlCharacter);
  if (control !== -1) throw cursor.error("the line holds a control character", "remove it", lineAt(text, control));
  return new Parser(cursor, onDuplicate).document();
}

class Parser {
  readonly #cursor: Cursor;
  readonly #scanner: Scanner;
  readonly #onDuplicate: DuplicateListener | undefined;
  /** An anchor maps to nothing until its node is complete. */
  readonly #anchors = new Map<string, Anchored | undefined>();
  #size = 0;
  #aliasedSize = 0;
  #depth = 0;
  #deepest = 0;
  #unsafeDepth = 0;

  constructor(cursor: Cursor, onDuplicate: DuplicateListener | undefined) {
    this.#cursor = cursor;
    this.#scanner = new Scanner(cursor);
    this.#onDuplicate = onDuplicate;
  }

  document(): Data {
    while (this.#at("directive")) {
      if (!/^%(?:YAML[ \t]+1\.[12]|TAG)(?:\s|$)/.test(this.#scanner.peek().text)) throw this.#unexpected("a value");
      this.#scanner.next();
    }
    const explicit = this.#take("---");
    const data = this.#at("end") || (explicit && (this.#at("---") || this.#at("..."))) ? null : this.#node("block");
    while (this.#take("..."));
    if (this.#at("---")) {
      throw this.#cursor.error("a second document starts here", "remove the `---`", this.#scanner.peek().line);
    }
    if (!this.#at("end")) throw this.#unexpected("the end of the file");
    return data;
  }

  #at(kind: TokenKind): boolean {
    return this.#scanner.peek().kind === kind;
  }

  #take(kind: TokenKind): Token | undefined {
    return this.#at(kind) ? this.#scanner.next() : undefined;
  }

  #origin(line: number): Origin {
    return { file: this.#cursor.file, line };
  }

  #unexpected(wanted: string): KubekeelError {
    const fix = "check the indentation and brackets, and quote the whole of a value that starts with a quote or `{{`";
    return this.#cursor.error(`expected ${wanted}`, fix, this.#scanner.peek().line);
  }

  #node(place: Place): Data {
    const alias = this.#take("alias");
    if (alias) return this.#alias(alias);
    let tag = this.#take("tag");
    const anchor = this.#take("anchor");
    tag ??= this.#take("tag");
    if (!anchor) return this.#content(place, tag, tag !== undefined);

    if (this.#anchors.has(anchor.text)) throw this.#cursor.error("this anchor is set twice", "rename one", anchor.line);
    this.#anchors.set(anchor.text, undefined);
    const [sizeBefore, deepestBefore] = [this.#size, this.#deepest];
    this.#deepest = this.#depth;
    const data = this.#content(place, tag, true);
    this.#anchors.set(anchor.text, { data, size: this.#size - sizeBefore, height: this.#deepest - this.#depth });
    this.#deepest = Math.max(this.#deepest, deepestBefore);
    return data;
  }

  /** A node, or null where one of the given tokens comes instead. */
  #optionalNode(place: Place, enders: readonly TokenKind[]): Data {
    return enders.includes(this.#scanner.peek().kind) ? null : this.#node(place);
  }

  #alias({ text, line }: Token): Data {
    const anchored = this.#anchors.get(text);
    if (!anchored) {
      const cause = this.#anchors.has(text)
        ? "this alias lies within its own anchor"
        : "this alias has no anchor above it";
      throw this.#cursor.error(cause, "correct its name, or quote a value that starts with `*`", line);
    }
    this.#size += anchored.size;
    this.#aliasedSize += anchored.size;
    if (this.#aliasedSize > limits.aliasedValues) {
      throw tooLarge(this.#origin(line), "aliases stand for too many values", limits.aliasedValues);
    }
    this.#reach(this.#depth + anchored.height, line);
    return anchored.data;
  }

  #reach(depth: number, line: number): void {
    if (depth > limits.nesting) throw tooLarge(this.#origin(line), "a value is nested too deeply", limits.nesting);
    this.#deepest = Math.max(this.#deepest, depth);
  }

  #content(place: Place, tag: Token | undefined, mayBeEmpty: boolean): Data {
    const token = this.#scanner.peek();
    const type = tag?.text.replace(/^!<tag:yaml\.org,2002:(.*)>$/, "!!$1");
    this.#size += 1 + Math.floor(token.text.length / 100);
    if (type === "!unsafe") this.#unsafeDepth++;
    this.#reach(++this.#depth, token.line);

    let data: Data | undefined = this.#collection(token, place);
    if (data !== undefined) {
      data = tagCollection(type, data);
    } else if (token.kind === "plain" || token.kind === "quoted") {
      data = this.#scalar(type, this.#scanner.next());
    } else if (mayBeEmpty) {
      data = this.#scalar(type, { ...token, kind: "plain", text: "" });
    } else {
      throw this.#unexpected("a value");
    }
    if (data === undefined) {
      const cause = tag ? "the tag is unknown, or does not fit its value" : "this is not a valid number or date";
      throw this.#cursor.error(cause, "quote the value if it is text", (tag ?? token).line);
    }

    this.#depth--;
    if (type === "!unsafe") this.#unsafeDepth--;
    return data;
  }

  #scalar(type: string | undefined, { kind, text }: Token): Data | undefined {
    let data: Data | undefined;
    if (type === undefined) data = kind === "plain" ? resolvePlain(text) : text;
    else if (type === "!" && kind === "plain" && text === "") data = "";
    else if (type === "!" || type === "!unsafe") data = resolvePlain(text);
    else if (type === "!!str" || type === "!!python/unicode") data = text;
    else if (type === "!vault" || type === "!vault-encrypted") data = text ? new Vaulted(text) : undefined;
    else if (type.startsWith("!!")) data = resolveTagged(type.slice(2), text);
    return typeof data === "string" && this.#unsafeDepth > 0 ? new Unsafe(data) : data;
  }

  #collection({ kind }: Token, place: Place): Data | undefined {
    if (kind === "-" && place === "entry") return this.#dashedItems(["-", "?", ":", "dedent"]);
    if (kind !== "[" && kind !== "{" && kind !== "sequence" && kind !== "mapping") return undefined;
    const { line } = this.#scanner.next();
    if (kind === "[") return this.#flowSequence(line);
    if (kind === "{") return this.#flowMapping(line);
    const data = kind === "mapping" ? this.#blockMapping() : this.#dashedItems(["-", "dedent"]);
    if (!this.#take("dedent"))
      throw this.#unexpected(`another ${kind === "mapping" ? "key" : "`-`"} in line with the one on line ${line}`);
    return data;
  }

  #dashedItems(enders: readonly TokenKind[]): Data[] {
    const items: Data[] = [];
    while (this.#take("-")) items.push(this.#optionalNode("block", enders));
    return items;
  }

  #blockMapping(): Dict {
    const mapping = new MappingBuilder(this.#cursor, this.#onDuplicate);
    while (this.#take("?")) this.#pair(mapping, "entry", entryEnders);
    return mapping.finish();
  }

  #pair(mapping: MappingBuilder, place: Place, enders: readonly TokenKind[]): void {
    const { kind, text, line } = this.#scanner.peek();
    const key = this.#optionalNode(place, enders);
    const value = this.#take(":") ? this.#optionalNode(place, enders) : null;
    if (kind === "plain" && text === mergeKey) mapping.merge(value, line);
    else mapping.add(key, value, line);
  }

  #flowEntries(closer: "]" | "}", line: number, readEntry: () => void): void {
    while (!this.#take(closer)) {
      if (this.#at("end")) throw this.#cursor.error("a bracket is not closed", `add the \`${closer}\``, line);
      readEntry();
      if (!this.#take(",") && !this.#at(closer) && !this.#at("end")) {
        throw this.#unexpected(`\`,\` or the \`${closer}\` for the bracket on line ${line}`);
      }
    }
  }

  #flowSequence(line: number): Data[] {
    const items: Data[] = [];
    this.#flowEntries("]", line, () => {
      if (this.#take("?")) {
        if (this.#at(",") || this.#at("]")) throw this.#unexpected("a key after `?`");
        const mapping = new MappingBuilder(this.#cursor, this.#onDuplicate);
        this.#pair(mapping, "flow", [":", ",", "]"]);
        items.push(mapping.finish());
      } else {
        items.push(this.#node("flow"));
      }
    });
    return items;
  }

  #flowMapping(line: number): Dict {
    const mapping = new MappingBuilder(this.#cursor, this.#onDuplicate);
    this.#flowEntries("}", line, () => {
      const keyLine = this.#scanner.peek().line;
      if (this.#take("?")) this.#pair(mapping, "flow", [":", ",", "}"]);
      else mapping.add(this.#node("flow"), null, keyLine);
    });
    return mapping.finish();
  }
}

function tagCollection(type: string | undefined, data: Data): Data | undefined {
  if (type === undefined || type === "!" || type === "!unsafe") return data;
  if (data instanceof Dict) {
    if (type === "!!set") return [...data.keys()];
    return type === "!!map" || type === "!!python/dict" ? data : undefined;
  }
  if (type === "!!seq") return data;
  const arePairs = (type === "!!omap" || type === "!!pairs") && isList(data);
  return arePairs && data.every((pair): pair is Dict => pair instanceof Dict && pair.size === 1)
    ? data.flatMap((pair) => [...pair])
    : undefined;
}
