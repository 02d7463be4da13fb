import type { Reader } from "../../engine/recognition.ts";
import type { Problem } from "../../errors.ts";
import { unitPath } from "../../host/unit-file.ts";
import type { Strings } from "../../spec/cluster.ts";
import type { K3sNodeSpec } from "../../spec/k3s.ts";
import { usualService } from "../layout.ts";
import { type Directive, parseEnvironmentFile, parseUnit, splitWords, valuesOf, withSpecifiers } from "./systemd.ts";

/** Why something could not be kept. It quotes no value, since any may be a secret. */
export type Doubt = Pick<Problem, "cause" | "fix">;

/** How another tool's unit starts k3s. */
export interface ForeignService {
  /** The program and its arguments, as systemd shows them. */
  readonly command: readonly string[];
  readonly environmentFiles: readonly string[];
  /** The variables that would be lost with the unit. */
  readonly environment: Strings;
  /** Those from the files that stay in force: the unit's drop-ins, and a file that the unit insists on. */
  readonly lasting: Strings;
  readonly unitSettings: K3sNodeSpec["unitSettings"];
  readonly doubts: readonly Doubt[];
}

export function readService(reader: Reader, unit: string): ForeignService {
  const path = unitPath(unit);
  const text = reader.text(path);
  const dropIns = reader.folder(`${path}.d`).filter(([name]) => name.endsWith(".conf"));
  const own = parseUnit(text ?? "");
  const all = parseUnit(text ?? "", ...dropIns.map(([, dropIn]) => dropIn));
  const added = parseUnit(...dropIns.map(([, dropIn]) => dropIn));
  const doubts: Doubt[] = [];
  const doubt = (cause: string, fix: string): void => void doubts.push({ cause, fix });

  const wordsOf = (key: string, directives = all): readonly string[] =>
    valuesOf(directives, key).flatMap((value) => {
      const expanded = withSpecifiers(value, unit);
      const words = expanded === undefined ? undefined : splitWords(expanded);
      if (!words)
        doubt(`${key} in ${path} has a specifier, quote or escape that kubekeel cannot read`, "write it plainly");
      return words ?? [];
    });
  const command = wordsOf("ExecStart");
  if (text === undefined) doubt(`its unit is not ${path}`, "move it there, and run `systemctl daemon-reload`");
  for (const [dropIn, lines] of dropIns) {
    const key = /^\s*(ExecStart(?=\s*=)|(?:ExecStartPre|Environment(?:File)?)(?=\s*=\s*$))/m.exec(lines)?.[1];
    if (key) doubt(`${dropIn} replaces the unit's ${key}, and would replace kubekeel's too`, `move that into ${path}`);
  }
  if (valuesOf(added, "Type").some((type) => type !== "notify")) {
    doubt(`a drop-in of ${unit}.service sets Type, and kubekeel waits for k3s to notify systemd`, "take that line out");
  }
  if (command.some((word) => /^\$\w|\$\{/.test(word.replaceAll("$$", "")))) {
    doubt(`ExecStart in ${path} takes arguments from variables`, "write them out, or move them to config.yaml");
  }
  if (!/^(root|0)$/.test(valuesOf(all, "User").at(-1) ?? "root")) {
    doubt(`${unit}.service does not run as root`, "run k3s as root");
  }

  const isLasting = (value: string): boolean =>
    valuesOf(added, "EnvironmentFile").includes(value) || insistsOn(value, unit);
  const files = valuesOf(all, "EnvironmentFile").map((value) => ({
    path: withSpecifiers(value.replace(/^-/, ""), unit) ?? "",
    isLasting: isLasting(value),
  }));
  if (files.some((file) => !/^\/[^*?[]+$/.test(file.path))) {
    doubt(`an EnvironmentFile of ${unit}.service is a pattern`, "name each file");
  }
  const assignments = (directives: readonly Directive[], lasts: boolean) =>
    wordsOf("Environment", directives).map((word) => {
      const [name = "", value = ""] = word.split(/=(.*)/s);
      return { name, value, lasts };
    });
  // The files beat the lines, wherever those stand.
  const variables = new Map(
    [
      ...assignments(own, false),
      ...assignments(added, true),
      ...files.flatMap((file) =>
        parseEnvironmentFile(reader.text(file.path) ?? "").map(([name, value]) => ({
          name,
          value,
          lasts: file.isLasting,
        })),
      ),
    ].map((variable) => [variable.name, variable]),
  );
  const thoseThat = (last: boolean): Strings =>
    Object.fromEntries(
      [...variables.values()].filter(({ lasts }) => lasts === last).map((one) => [one.name, one.value]),
    );
  return {
    command,
    environmentFiles: files.map((file) => file.path),
    environment: thoseThat(false),
    lasting: thoseThat(true),
    unitSettings: own.flatMap((directive) => keptOf(directive, unit)),
    doubts,
  };
}

/** Such a file is ansible-role-k3s's `k3s_service_env_file`, which someone else keeps up to date. */
function insistsOn(environmentFile: string, unit: string): boolean {
  return !environmentFile.startsWith("-") && withSpecifiers(environmentFile, unit) !== `${unitPath(unit)}.env`;
}

function keptOf({ section, key, value }: Directive, unit: string): K3sNodeSpec["unitSettings"] {
  if (section !== "Unit" && section !== "Service") return [];
  const isReplaced =
    /^(Description|Documentation|Type|ExecStart|Environment)$/.test(key) ||
    (key === "EnvironmentFile" && !insistsOn(value, unit)) ||
    (/^(Wants|After)$/.test(key) && value === "network-online.target") ||
    usualService[key] === value;
  return isReplaced ? [] : [{ section, key, value }];
}
