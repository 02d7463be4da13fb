import { spendOnText } from "./budget.ts";
import { failed, unsupported } from "./failure.ts";
import {
  type Arguments,
  asFloat,
  asInteger,
  asMapping,
  isMapping,
  isNumeric,
  type Py,
  repr,
  toText,
} from "./values.ts";

interface Field {
  readonly fill: string;
  readonly align: string;
  readonly sign: string;
  readonly width: number;
  readonly precision: number | undefined;
  readonly type: string;
  readonly grouping?: string;
}

const radixes: Readonly<Record<string, number>> = { d: 10, i: 10, x: 16, X: 16, o: 8, b: 2 };

/** Python's `text % values`. */
export function percentFormat(template: string, values: readonly Py[]): string {
  let used = 0;
  const conversion = /%(?:\(([^)]*)\))?([-+ 0]*)(\d*)(?:\.(\d*))?(.?)/gs;
  const text = template.replace(conversion, (whole, key: string | undefined, flags: string, width, precision, type) => {
    if (whole === "%%") return "%";
    const value = key === undefined ? values[used++] : asMapping(values[0]).get(key);
    if (value === undefined) throw failed("the format has more fields than there are values");
    const isText = type === "s" || type === "r";
    const padsWithZeros = flags.includes("0") && !flags.includes("-") && !isText;
    const field = {
      fill: padsWithZeros ? "0" : " ",
      align: padsWithZeros ? "=" : flags.includes("-") ? "<" : ">",
      sign: flags.includes("+") ? "+" : flags.includes(" ") ? " " : "",
      width: Number(width),
      precision: precision === undefined ? undefined : Number(precision),
      type: isText ? "s" : type,
    };
    if (isText) return formatField(type === "r" ? repr(value) : toText(value), field);
    return formatField(/[di]/.test(type) && typeof value === "number" ? truncate(value) : value, field);
  });
  const [first] = values;
  const takesAnyNumber = values.length === 1 && (isMapping(first) || Array.isArray(first));
  if (used < values.length && !takesAnyNumber) throw failed("the format has fewer fields than there are values");
  return text;
}

/** Python's `str.format`. */
export function braceFormat(template: string, { positional, keywords }: Arguments): string {
  let used = 0;
  return template.replace(
    /\{\{|\}\}|\{(\w*)(?:!([rs]))?(?::([^{}]*))?\}|[{}]/g,
    (whole, name: string | undefined, conversion, spec = "") => {
      if (whole === "{{" || whole === "}}") return whole.charAt(0);
      const parts = /^(?:(.)?([<>=^]))?([-+ ])?(0)?(\d*)([,_])?(?:\.(\d+))?([a-zX])?$/s.exec(spec);
      if (name === undefined || !parts) throw unsupported("this field of `format`");
      const given = /^\d*$/.test(name) ? positional[name === "" ? used++ : Number(name)] : keywords.get(name);
      if (given === undefined) throw failed("the format has a field with no value");

      const value = conversion ? (conversion === "r" ? repr : toText)(given) : given;
      const [, fill, align, sign = "", zero, width, grouping, precision, type] = parts;
      const numberAlign = zero ? "=" : ">";
      return formatField(value, {
        fill: fill ?? zero ?? " ",
        align: align ?? (isNumeric(value) ? numberAlign : "<"),
        sign: sign.replace("-", ""),
        width: Number(width),
        precision: precision === undefined ? undefined : Number(precision),
        type: type ?? (typeof value === "bigint" ? "d" : "s"),
        grouping,
      });
    },
  );
}

function formatField(value: Py, field: Field): string {
  if (field.type === "s") {
    if (field.precision !== undefined && isNumeric(value)) throw unsupported("a precision with no `f`");
    return pad(toText(value).slice(0, field.precision), field.width, field.align, field.fill);
  }
  const written = numberText(value, field);
  const sign = written.startsWith("-") ? "-" : field.sign;
  const digits = written
    .replace("-", "")
    .replace(/^\d+/, (whole) => whole.replace(/\B(?=(?:\d{3})+$)/g, field.grouping ?? ""));
  if (field.align === "=") return sign + pad(digits, field.width - sign.length, ">", field.fill);
  return pad(sign + digits, field.width, field.align, field.fill);
}

function numberText(value: Py, { type, precision }: Field): string {
  if (type === "f") return toFixed(asFloat(value), precision ?? 6);
  const radix = radixes[type];
  if (!radix) throw unsupported("this conversion in a format");
  const text = asInteger(value)
    .toString(radix)
    .replace(/\w+/, (digits) => pad(digits, precision ?? 0, ">", "0"));
  return type === "X" ? text.toUpperCase() : text;
}

export function pad(text: string, width: number, align: string, fill: string): string {
  spendOnText(Math.max(width, text.length));
  const missing = Math.max(width - [...text].length, 0);
  const before = align === "^" ? Math.floor(missing / 2) : Number(align !== "<") * missing;
  return fill.repeat(before) + text + fill.repeat(missing - before);
}

export function truncate(value: number): bigint {
  if (!Number.isFinite(value)) throw failed("the number is not finite");
  return BigInt(Math.trunc(value));
}

/** As `Number.toFixed`, but an exact half goes to the even neighbour, as in Python. */
export function toFixed(value: number, decimals: number): string {
  if (decimals > 60) throw unsupported("a precision above 60");
  // JavaScript writes these with an exponent.
  if (Number.isFinite(value) && Math.abs(value) >= 1e21) return truncate(value) + (0).toFixed(decimals).slice(1);
  const exact = value.toFixed(100);
  const cut = exact.indexOf(".") + 1 + decimals;
  const kept = exact.slice(0, cut).replace(/\.$/, "");
  return /^50*$/.test(exact.slice(cut)) && /[02468]$/.test(kept) ? kept : value.toFixed(decimals);
}
