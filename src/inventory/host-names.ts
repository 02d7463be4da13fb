import type { Origin } from "../errors.ts";
import { syntaxError } from "./failures.ts";
import { limits, tooLarge } from "./limits.ts";

const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
const hostRange = /\[(?:[a-z]:[a-z]|\d+:\d+)(?::\d+)?\]/gi;
const hexRange = /\[[\da-f]+:[\da-f]+(?::\d+)?\]/gi;
const label = /^[\p{L}\p{N}_-]+$/u;
const hexGroups = /^(?:[\da-f]{1,4}(?::[\da-f]{1,4})*)?$/i;

export interface Address {
  readonly host: string;
  readonly port?: bigint;
}

/** Splits `host:port` or `[address]:port`. Undefined unless the host is a name or an address, ranges allowed. */
export function parseAddress(text: string): Address | undefined {
  const match = /^\[(.+)\]:(\d+)$/.exec(text) ?? /^((?:[^:[\]]|\[[^\]]*\])*):(\d+)$/.exec(text);
  const host = match?.[1] ?? text;
  if (!isHostName(host) && !isIpv6(host)) return undefined;
  return { host, port: match?.[2] === undefined ? undefined : BigInt(match[2]) };
}

function isHostName(text: string): boolean {
  const labels = text.replace(hostRange, "0").split(".");
  return labels.every((part) => label.test(part) && !/^-|[_-]$/.test(part));
}

function isIpv6(text: string): boolean {
  const plain = text.replace(hexRange, "0");
  if (/^(?:(?:0:){6}|::(?:ffff:)?|(?:0:){5}ffff:)(?:[\da-f]{1,4}\.){3}[\da-f]{1,4}$/i.test(plain)) return true;
  const halves = plain.split("::");
  if (halves.length > 2 || !halves.every((half) => hexGroups.test(half))) return false;
  const count = plain.split(":").filter(Boolean).length;
  return halves.length === 1 ? count === 8 : count <= (halves.includes("") ? 6 : 7);
}

/** `inventory_hostname_short`. */
export function shortName(name: string): string {
  return /^(?:\d{1,3}\.){3}\d{1,3}$/.test(name) || isIpv6(name) ? name : (name.split(".")[0] ?? name);
}

interface Range {
  readonly count: number;
  item(index: number): string;
}

/** Expands patterns such as `web[01:20]:2222`, within one allowance for the whole inventory. */
export class HostPatterns {
  #namesLeft: number = limits.namesFromRanges;

  expand(pattern: string, at: Origin): { names: string[]; port?: bigint } {
    if (pattern.length > limits.hostPatternLength) {
      throw tooLarge(at, "a host name has too many characters", limits.hostPatternLength);
    }
    if (!pattern.includes(":") && !pattern.includes("[")) return { names: [pattern] };
    const { host, port } = parseAddress(pattern) ?? { host: pattern };
    if (!host.includes("[")) return { names: [host], port };

    const parts = host.split(/\[([^\]]*)\]/).map((part, index) => (index % 2 ? parseRange(part, at) : fixed(part, at)));
    const count = parts.reduce((product, part) => product * part.count, 1);
    if (count === 0) return { names: [], port };
    // Long names use the allowance up sooner, so that it bounds memory too.
    this.#namesLeft -= count * Math.ceil(host.length / 100);
    if (!(this.#namesLeft >= 0)) throw tooLarge(at, "ranges stand for too many hosts", limits.namesFromRanges);

    let names = [""];
    for (const part of parts) {
      const items = Array.from({ length: part.count }, (_, index) => part.item(index));
      names = names.flatMap((head) => items.map((item) => head + item));
    }
    return { names, port };
  }
}

function badRange(at: Origin, cause: string): Error {
  return syntaxError(at, cause, "write a range as in node[1:3], node[01:10:2] or node[a:c]");
}

function fixed(text: string, at: Origin): Range {
  if (text.includes("[")) throw badRange(at, "a `[` is not closed");
  return { count: 1, item: () => text };
}

function parseRange(text: string, at: Origin): Range {
  const [written, end, stride = "1", ...extra] = text.split(":");
  const begin = written || "0";
  if (!end || extra.length > 0) throw badRange(at, "a host range is not begin:end or begin:end:step");
  const width = begin.startsWith("0") && begin.length > 1 ? begin.length : 0;
  if (width > 0 && end.length !== width) throw badRange(at, "the ends of a zero-padded range differ in length");
  const step = wholeNumber(stride, at);
  if (step === 0n) throw badRange(at, "the step of a host range is 0");

  const alphabetic = letters.includes(begin) && letters.includes(end);
  const first = alphabetic ? BigInt(letters.indexOf(begin)) : wholeNumber(begin, at);
  const last = alphabetic ? BigInt(letters.indexOf(end)) : wholeNumber(end, at);
  if (alphabetic && first > last) throw badRange(at, "a host range ends before it begins");
  // Python's range(first, last + 1, step).
  const count = (last + 1n - first + step - (step > 0n ? 1n : -1n)) / step;
  return {
    count: Math.max(0, Number(count)),
    item(index: number): string {
      const position = first + BigInt(index) * step;
      return alphabetic ? letters.charAt(Number(position)) : String(position).padStart(width, "0");
    },
  };
}

function wholeNumber(text: string, at: Origin): bigint {
  if (!/^\s*[+-]?\d+\s*$/.test(text)) throw badRange(at, "a host range is neither numbers nor letters");
  return BigInt(text);
}
