import { closest, distance } from "fastest-levenshtein";

/** The known name that this one is probably a slip for. */
export function meantName(variable: string, known: readonly string[]): string | undefined {
  const plain = variable.toLowerCase().replaceAll("-", "_");
  const nearest = closest(plain, [...known]);
  // Short names are near each other by chance.
  const allowed = nearest.length < 8 ? 0 : nearest.length < 11 ? 1 : 2;
  return distance(plain, nearest) <= allowed ? nearest : undefined;
}
