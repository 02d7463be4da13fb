const singles: Readonly<Record<string, string>> = {
  "\n": "",
  "\\": "\\",
  "'": "'",
  '"': '"',
  a: "\x07",
  b: "\b",
  f: "\f",
  n: "\n",
  r: "\r",
  t: "\t",
  v: "\v",
};

/** Decodes the backslashes of a Python string. Undefined if an escape is malformed; an unknown one stays as it is. */
export function decodeEscapes(text: string): string | undefined {
  let malformed = false;
  const decoded = text.replace(
    /\\([0-7]{1,3}|x[\da-fA-F]{2}|u[\da-fA-F]{4}|U[\da-fA-F]{8}|.)/gs,
    (whole, body: string) => {
      if (/^[0-7]/.test(body)) return String.fromCodePoint(Number.parseInt(body, 8));
      if (!/^[xuUN]/.test(body)) return singles[body] ?? whole;
      const point = Number.parseInt(body.slice(1), 16);
      if (point <= 0x10ffff) return String.fromCodePoint(point);
      malformed = true;
      return whole;
    },
  );
  return malformed ? undefined : decoded;
}
