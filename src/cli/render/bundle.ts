import type { CreatedBundle } from "../../operations/bundle.ts";
import { printable } from "./printable.ts";
import { count, indent, megabytes, table } from "./text.ts";
import type { View } from "./view.ts";

export function renderBundle(unsafe: CreatedBundle, view: View): string[] {
  const { location, size, sha256, architectures, files } = printable(unsafe);
  const rows = [
    ["holds", `${count(files.length, "file")} for ${architectures.join(" and ")}`],
    ["size", megabytes(size)],
    ["SHA-256", sha256],
  ];
  const listing = files.map((file) => [megabytes(file.size).padStart(9), file.path]);
  return [...table(listing), "", `${view.green("Saved")} ${location}`, ...indent(table(rows))];
}
