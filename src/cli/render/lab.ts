import { quote } from "shlex";
import type { LabReport } from "../../operations/lab.ts";
import { printable } from "./printable.ts";
import { indent, paragraphs, table } from "./text.ts";
import type { View } from "./view.ts";

export function renderLab(report: LabReport, view: View, customDirectory: boolean): string[] {
  const { name, directory, inventory, mirror, ssh, hosts } = printable(report);
  const nameFlag = name === "default" ? "" : ` --name ${quote(name)}`;
  const directoryFlag = customDirectory ? ` --directory ${quote(directory)}` : "";
  const commands = [
    `kubekeel apply -i ${quote(inventory)} --mirror ${quote(mirror)}`,
    ...hosts.slice(0, 1).map((host) => `${quote(ssh)} ${host.name}`),
    `kubekeel lab down${nameFlag}${directoryFlag}`,
  ];
  return paragraphs([
    [
      view.bold(`Lab ${name} is up`),
      ...indent(table(hosts.map((host) => [host.name, host.address, host.roles.join(", ")]))),
    ],
    [view.bold("Build a cluster, log in, remove it all"), ...indent(commands)],
  ]);
}
