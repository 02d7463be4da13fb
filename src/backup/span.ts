const units = [
  ["days", 86_400],
  ["h", 3600],
  ["min", 60],
] as const;

/** Rounded down, in the largest unit that it has two of. */
export function describeSpan(seconds: number): string {
  const [unit, length] = units.find(([, one]) => seconds >= 2 * one) ?? ["s", 1];
  return `${Math.max(0, Math.floor(seconds / length))} ${unit}`;
}
