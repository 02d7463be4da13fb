import { dirname, isAbsolute, relative, sep } from "node:path";
import { describeOrigin } from "../../errors.ts";
import type { ClusterDescription, SettingDescription } from "../../spec/description.ts";
import { printable } from "./printable.ts";
import { count, groupBy, hostList, indent, naturalOrder, paragraphs, table, wrap } from "./text.ts";
import type { View } from "./view.ts";

const withheldAs = { secret: "(secret)", "needs-facts": "(from the host's facts)", invalid: "(invalid)" };

const datastores = {
  sqlite: "SQLite",
  "embedded-etcd": "embedded etcd",
  "own-etcd": "an etcd of its own",
  outside: "an outside datastore",
};

export function renderConfig(unsafeDescription: ClusterDescription, view: View): string[] {
  const { name, distribution, dialect, datastore, hosts, settings, ignored } = printable(unsafeDescription);
  const section = (title: string, lines: readonly string[]): string[] =>
    lines.length === 0 ? [] : [view.bold(title), ...indent(lines)];
  const roles = [...groupBy(hosts, ({ roles }) => roles.join(", ") || "no role")].map(([role, alike]) => [
    view.cyan(role),
    hostList(alike.map((host) => host.name).sort(naturalOrder)),
  ]);
  const set = settings.filter(({ origin }) => origin);
  const defaults = settings.filter(({ origin }) => !origin);
  const directory = commonDirectory(set.flatMap(({ origin }) => origin?.file ?? []));
  const rows = (chosen: readonly SettingDescription[]): string[] =>
    table(chosen.map((setting) => settingRow(setting, directory, view)));

  return paragraphs([
    [
      `${view.bold(name)}: ${distribution} on ${count(hosts.length, "host")}${datastore ? ` with ${datastores[datastore]}` : ""}, read as ${dialect}`,
    ],
    section("Hosts", table(roles)),
    section(directory ? `Settings, from ${directory}` : "Settings", rows(set)),
    section("Defaults", rows(defaults)),
    section("Set, but ignored", ignored.length === 0 ? [] : wrap(ignored.join(", "), view.width - 2)),
  ]);
}

function settingRow(
  { name, value, withheld, origin, hosts }: SettingDescription,
  directory: string | undefined,
  view: View,
): string[] {
  const text = typeof value === "string" && value !== "" ? value : JSON.stringify(value ?? null);
  const shorten = (file: string): string => (directory && isAbsolute(file) ? relative(directory, file) : file);
  const place = origin && describeOrigin({ ...origin, file: shorten(origin.file) });
  const where = [place, hosts && `for ${hostList(hosts.toSorted(naturalOrder))}`];
  return [name, withheld ? view.yellow(withheldAs[withheld]) : text, view.dim(where.filter(Boolean).join(" "))];
}

/** Named once in the heading, so that the rows stay short. Origins such as `-e` are no paths. */
function commonDirectory(files: readonly string[]): string | undefined {
  const [first, ...others] = new Set(files.filter(isAbsolute));
  if (first === undefined) return undefined;
  let directory = dirname(first);
  while (directory !== sep && others.some((file) => !file.startsWith(directory + sep))) directory = dirname(directory);
  return directory;
}
