import { writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { problemCodes } from "../src/errors.ts";
import { sections } from "../src/spec/settings/index.ts";
import type { Setting } from "../src/spec/settings/setting.ts";
import { addons } from "../src/spec/unhonoured/defaults.ts";
import { k3sAddons, k3sLimits } from "../src/spec/unhonoured/k3s.ts";
import { limits } from "../src/spec/unhonoured/refused.ts";

/** The generated pages, by their path from the project's root. */
export function generatedPages(): Record<string, string> {
  return { "docs/variables.md": variablesPage(), "docs/errors.md": errorsPage() };
}

const code = (text: string): string => `\`${text}\``;

function page(source: string, ...blocks: readonly string[]): string {
  return `${[`<!-- Generated from ${source} by \`npm run docs\`. -->`, ...blocks].join("\n\n")}\n`;
}

function table(heading: readonly string[], rows: readonly (readonly string[])[]): string {
  const line = (cells: readonly string[]): string =>
    `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`;
  return [heading, heading.map(() => "---"), ...rows].map(line).join("\n");
}

function errorsPage(): string {
  const rows = Object.entries(problemCodes).map(([name, meaning]) => [code(name), meaning]);
  return page(
    "src/errors.ts",
    "# Errors",
    `Every refusal, failure and warning has one of these codes, and names its host or its file and line, the cause and the
fix. Codes are stable, so programs may switch on them. The library throws a \`KubekeelError\`, whose \`problems\` holds
all that were found.`,
    table(["Code", "Meaning"], rows),
  );
}

const variablesIntroduction = `These are the variables that kubekeel honours. [Dialects](dialects.md) says how values are read, and what happens to
other variables.

- **Default** is empty where the program that takes the setting has its own.
- **Scope** is *host* where hosts may differ. Otherwise it names the hosts that must agree. Under *cluster*, hosts that
  leave the variable unset go along with those that set it.
- Of a setting's names, the first that is set counts. Under Connections it is the last, as in Ansible.
- A [k3s](k3s.md) cluster takes the sections named for it, and Cluster, Connections, Hosts and Upgrades and drains.`;

function variablesPage(): string {
  const honoured = Object.entries(sections).flatMap(([title, section]) => [
    `## ${title}`,
    table(["Variable", "Type", "Default", "Scope", "Meaning"], Object.entries<Setting>(section).map(settingRow)),
  ]);
  const refused = [...limits, ...k3sLimits].map(({ why, harmless }) => [
    Object.keys(harmless).map(code).join(", "),
    why,
  ]);
  const lacking = Object.entries({ ...addons, ...k3sAddons }).map(([variable, addon]) => [code(variable), addon]);
  return page(
    "src/spec/settings and src/spec/unhonoured",
    "# Variables",
    variablesIntroduction,
    ...honoured,
    "## Refused",
    "These are refused when they ask for something else than kubekeel does, unless `kubekeel_ignore` names them.",
    table(["Variables", "Because kubekeel"], refused),
    "## Not installed",
    "The plan for a new cluster names each of these that the inventory turns on, or leaves on.",
    table(["Variable", "The cluster lacks"], lacking),
  );
}

const agreeingHosts = { all: "cluster", members: "etcd members", "control-plane": "control plane", nodes: "nodes" };

function settingRow([name, setting]: readonly [string, Setting]): string[] {
  const { kind, aliases = [], scope, usedBy, sets, doc } = setting;
  const place = sets && `${sets.startsWith("https://") ? "Replaces" : "Sets"} ${code(sets)}.`;
  return [
    [name, ...aliases].map(code).join(", "),
    kind.label,
    setting.default === undefined ? (setting.unset ?? "") : code(String(setting.default)),
    scope === "host" ? "host" : agreeingHosts[usedBy],
    place ? `${doc} ${place}` : doc,
  ];
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  for (const [path, content] of Object.entries(generatedPages())) {
    writeFileSync(new URL(`../${path}`, import.meta.url), content);
  }
}
