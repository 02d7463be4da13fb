import { describeOrigin, type Problem } from "../../errors.ts";
import { printable } from "./printable.ts";
import { count, groupBy, hostList, indent, naturalOrder, paragraphs } from "./text.ts";
import type { View } from "./view.ts";

/** How many hosts' evidence a folded problem shows without -v. */
const shownEvidence = 3;

/** Problems that differ only in host and evidence are folded into one. */
export function renderProblems(problems: readonly Problem[], level: "error" | "warning", view: View): string[] {
  const alike = groupBy(printable(problems), ({ code, at, cause, fix }) => JSON.stringify([code, at, cause, fix]));
  const paint = level === "error" ? view.red : view.yellow;
  const blocks = [...alike.values()].map((group) => {
    const [{ code, at, cause, fix }] = group;
    const place = [hostsOf(group), at && describeOrigin(at)].filter(Boolean).join(", ");
    return [
      `${paint(`${view.bold(level)} [${code}]`)}${place && ` ${view.bold(place)}`}: ${cause}`,
      ...indent([...renderEvidence(group, view), `${view.cyan("fix:")} ${fix}`]),
    ];
  });
  return level === "error" ? paragraphs(blocks) : blocks.flat();
}

function hostsOf(problems: readonly Problem[]): string {
  return hostList(problems.flatMap(({ host }) => host ?? []).sort(naturalOrder));
}

function renderEvidence(group: readonly Problem[], view: View): string[] {
  const withDetails = group.filter(({ details }) => details?.length);
  const versions = [...groupBy(withDetails, ({ details }) => details?.join("\n") ?? "")];
  const shown = view.verbose ? versions : versions.slice(0, shownEvidence);
  const lines = shown.flatMap(([text, problems]) => [
    ...(problems.length < group.length && hostsOf(problems) ? [`${hostsOf(problems)}:`] : []),
    ...text.split("\n").map((line) => `| ${line}`),
  ]);
  const hidden = versions.length - shown.length;
  if (hidden > 0) lines.push(`-v shows ${count(hidden, "more report")}`);
  return lines.map(view.dim);
}
