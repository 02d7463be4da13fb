import { type Data, Timestamp } from "../data.ts";
import { limits } from "../limits.ts";

const spellings = (words: string, value: Data): [string, Data][] =>
  words.split(" ").flatMap((word) => {
    const capitalised = word.charAt(0).toUpperCase() + word.slice(1);
    return [word, capitalised, word.toUpperCase()].map((spelling): [string, Data] => [spelling, value]);
  });
const words = new Map([
  ...spellings("yes true on", true),
  ...spellings("no false off", false),
  ...spellings("null ~ ", null),
]);

const numberStart = /^[\d+.-]/;
// These two settle most numbers and addresses at once.
const shortDecimal = /^[1-9]\d{0,17}$/;
const couldBeNumber = /^[^.]*(?:\.[^.]*)?$/;
const integer = /^[-+]?(?:0b[01_]+|0[0-7_]+|0|0x[\da-fA-F_]+|[1-9][\d_]*(?::[0-5]?\d)*)$/;
const float =
  /^(?:(?:[-+]?\d[\d_]*\.[\d_]*|\.\d[\d_]*)(?:[eE][-+]\d+)?|[-+]?\d[\d_]*(?::[0-5]?\d)+\.[\d_]*|[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN))$/;
const date = /^(\d{4})-(\d\d)-(\d\d)$/;
const dateAndTime =
  /^(\d{4})-(\d\d?)-(\d\d?)(?:[Tt]|[ \t]+)(\d\d?):(\d\d):(\d\d)(?:\.(\d*))?(?:[ \t]*(Z|[-+]\d\d?)(?:(?<!Z):(\d\d))?)?$/;

/** What PyYAML makes of a scalar without quotes. Undefined if it looks like a number or a date, but is none. */
export function resolvePlain(text: string): Data | undefined {
  if (!numberStart.test(text)) {
    const word = words.get(text);
    return word === undefined ? text : word;
  }
  if (shortDecimal.test(text)) return BigInt(text);
  if (!couldBeNumber.test(text)) return text;
  if (integer.test(text)) return toInteger(text);
  if (float.test(text)) return toFloat(text);
  return date.test(text) || dateAndTime.test(text) ? toTimestamp(text) : text;
}

/** A scalar with one of YAML's own tags, such as `!!int`. Undefined if the text does not fit it. */
export function resolveTagged(type: string, text: string): Data | undefined {
  if (type === "int") return toInteger(text);
  if (type === "float") return toFloat(text);
  if (type === "timestamp") return toTimestamp(text);
  if (type === "null") return null;
  if (type === "binary") return Buffer.from(text, "base64").toString();
  const word = words.get(text.toLowerCase());
  return type === "bool" && typeof word === "boolean" ? word : undefined;
}

function toInteger(text: string): bigint | undefined {
  const digits = text.replace(/^[-+]|_/g, "");
  if (digits.length > limits.integerDigits) return undefined;
  if (!/^(?:0b[01]+|0x[\da-fA-F]+|0[0-7]*|[1-9]\d*(?::\d+)*)$/.test(digits)) return undefined;
  const places = digits.replace(/^0(?=\d)/, "0o").split(":");
  const size = places.reduce((sum, place) => sum * 60n + BigInt(place), 0n);
  return text.startsWith("-") ? -size : size;
}

function toFloat(text: string): number | undefined {
  const digits = text.replace(/^[-+]|_/g, "").toLowerCase();
  if (digits === ".nan") return Number.NaN;
  const places = digits.replace(".inf", "Infinity").split(":");
  const size = places.reduceRight((sum, place, index) => sum + Number(place) * 60 ** (places.length - 1 - index), 0);
  if (digits === "" || Number.isNaN(size)) return undefined;
  return text.startsWith("-") ? -size : size;
}

function toTimestamp(text: string): Timestamp | undefined {
  const [, year, month, day, hour, minute, second, fraction = "", zone, zoneMinutes = "00"] =
    date.exec(text) ?? dateAndTime.exec(text) ?? [];
  const twoDigits = (part = "0"): string => part.padStart(2, "0");
  const calendar = `${year}-${twoDigits(month)}-${twoDigits(day)}`;
  const clock = `${calendar}T${twoDigits(hour)}:${twoDigits(minute)}:${twoDigits(second)}`;
  if (year === "0000" || !new Date(`${clock}Z`).toJSON()?.startsWith(clock)) return undefined;
  if (hour === undefined) return new Timestamp(calendar);

  const microseconds = fraction.slice(0, 6).padEnd(6, "0");
  const offset = zone && `${zone === "Z" ? "+" : zone.charAt(0)}${twoDigits(zone.slice(1))}:${zoneMinutes}`;
  return new Timestamp(
    `${clock}${Number(microseconds) ? `.${microseconds}` : ""}${offset?.replace("-00:00", "+00:00") ?? ""}`,
  );
}
