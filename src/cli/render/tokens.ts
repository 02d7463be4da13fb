import type { TokenList } from "../../operations/tokens-list.ts";
import { printable } from "./printable.ts";
import { hostList, naturalOrder, relativeDay, table } from "./text.ts";
import type { View } from "./view.ts";

export function renderTokens(list: TokenList, view: View, now = new Date()): string[] {
  const rows = printable(list).tokens.map(({ name, kind, fingerprint, since, expires, phase, hosts }) => [
    name,
    kind,
    fingerprint ?? "",
    since?.slice(0, 10) ?? "",
    expires ? `${expires.replace(/\.\d+/, "")} (${relativeDay(expires, now)})` : "never",
    hosts.length > 0 ? hostList(hosts.toSorted(naturalOrder)) : "the API",
    phase ? view.yellow(`rotation at ${phase}`) : "",
  ]);
  if (rows.length === 0) return ["The hosts hold no tokens or keys."];
  return table([["NAME", "KIND", "FINGERPRINT", "SINCE", "EXPIRES", "ON", ""].map(view.bold), ...rows]);
}
