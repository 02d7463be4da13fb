export const managedNotice = "# Written by kubekeel. Change the inventory, not this file.\n";

type Section = Readonly<Record<string, string | readonly string[]>>;

export function unitPath(unit: string): string {
  return `/etc/systemd/system/${unit}.service`;
}

/** A service that starts at boot, once the network is up. Values must come from `commandLine` or be the project's own. */
export function serviceFile(unit: Section, service: Section, alsoWantedBy: readonly string[] = []): string {
  const sections: Record<string, Section> = {
    Unit: { Wants: "network-online.target", ...unit, After: ["network-online.target", unit.After ?? []].flat() },
    Service: service,
    Install: { WantedBy: ["multi-user.target", ...alsoWantedBy] },
  };
  const blocks = Object.entries(sections).map(([name, section]) => {
    const lines = Object.entries(section).flatMap(([key, values]) =>
      [values].flat().map((value) => `${key}=${value}\n`),
    );
    return `[${name}]\n${lines.join("")}`;
  });
  return managedNotice + blocks.join("\n");
}

/** Words for an `Exec` line, in which systemd would otherwise expand `%` and `$`, and split at blanks and `;`. */
export function commandLine(...words: readonly string[]): string {
  const escaped = words.map((word) => word.replace(/[%$]/g, "$&$&"));
  return escaped.map((word) => (/^[\w@+=:,./!-]+$/.test(word) ? word : JSON.stringify(word))).join(" ");
}

/** For `EnvironmentFile=`. A shell that sources it reads the same values. */
export function environmentFile(variables: Readonly<Record<string, string>>): string {
  const lines = Object.entries(variables).map(([name, value]) =>
    /^[\w@%+=:,./-]*$/.test(value) ? `${name}=${value}\n` : `${name}="${value.replace(/["\\$`]/g, "\\$&")}"\n`,
  );
  return managedNotice + lines.join("");
}
