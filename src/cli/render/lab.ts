import type { LabReport } from "../../operations/lab.ts";
import { quote } from "../../ssh/quote.ts";
import { printable } from "./printable.ts";
import { indent, paragraphs, table } from "./text.ts";
import type { View } from "./view.ts";

export function renderLab(report: LabReport, view: View, customDirectory: boolean): string[] {
  const { name, directory, inventory, mirror, ssh, hosts } = printable(report);
  const word = (text: string): string => (/^[\w./-]+$/.test(text) ? text : quote(text));
  const which = `${name === "default" ? "" : ` --name ${word(name)}`}${customDirectory ? ` --directory ${word(directory)}` : ""}`;
  const commands = [
    `kubekeel apply -i ${word(inventory)} --mirror ${word(mirror)}`,
    ...hosts.slice(0, 1).map((host) => `${word(ssh)} ${host.name}`),
    `kubekeel lab down${which}`,
  ];
  return paragraphs([
    [
      view.bold(`Lab ${name} is up`),
      ...indent(table(hosts.map((host) => [host.name, host.address, host.roles.join(", ")]))),
    ],
    [view.bold("Build a cluster, log in, remove it all"), ...indent(commands)],
  ]);
}
