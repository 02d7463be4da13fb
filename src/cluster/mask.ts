import { recent } from "../recent.ts";

const hidden = "********";

/** Masking a shorter text would give it away, and garble everything else. */
const shortestSecret = 4;

/** The fields whose text may quote the inventory or a host. Names and IDs must stay as they are. */
const freeText = new Set(["summary", "reason", "note", "cause", "fix", "details", "waitingFor", "notes"]);

/** A copy of an event, plan or problem with the secrets, and any password in a URL, masked. */
export function mask<T>(value: T, secrets: readonly string[]): T {
  const forms = [...new Set(secrets.flatMap(formsOf))]
    .filter(({ length }) => length >= shortestSecret)
    .sort((a, b) => b.length - a.length);
  const maskText = recent(String, (text: string): string =>
    forms
      .reduce((masked, form) => masked.replaceAll(form, hidden), text)
      .replace(/(:\/\/[^\s/:@]*:)[^\s/]+@/g, `$1${hidden}@`),
  );

  const walk = (part: unknown, field: string): unknown => {
    if (typeof part === "string" && field === "diff") return maskDiff(maskText(part));
    if (typeof part === "string") return freeText.has(field) ? maskText(part) : part;
    if (Array.isArray(part)) return part.map((item) => walk(item, field));
    if (typeof part !== "object" || part === null) return part;
    const copy: Record<string, unknown> = { ...part };
    for (const key of Object.keys(copy)) copy[key] = walk(copy[key], key);
    return copy;
  };
  return walk(value, "") as T;
}

/** The inventory no longer knows a secret that it has replaced, and does not mark one that it holds unvaulted. */
function maskDiff(diff: string): string {
  const named = diff
    .replace(/^(.*(?:secret|password|token|secret-key|vpn-auth)["']?(?:: |=)).+$/gim, `$1${hidden}`)
    .replace(/name: \S*(?:secret|password|token)(?:\n.\s+value: .*)+/gi, (flag) =>
      flag.replace(/(value: ).*/g, `$1${hidden}`),
    );
  return named.replace(/(?:^-.*\n)+(?:^\+.*\n?)+/gm, (change) =>
    change.includes(hidden) ? change.replace(/^(-[^:=\n]*[:=] ?|-).*$/gm, `$1${hidden}`) : change,
  );
}

/** A diff shows a value line by line, and escaped as its file needs it. */
function formsOf(secret: string): readonly string[] {
  const lines = [secret, ...secret.split("\n").map((line) => line.trim())];
  return lines.flatMap((line) => [
    line,
    JSON.stringify(line).slice(1, -1),
    line.replace(/["\\$`]/g, "\\$&"),
    line.replace(/[%$]/g, "$&$&"),
    JSON.stringify(line.replace(/[%$]/g, "$&$&")).slice(1, -1),
    line.replaceAll("'", "''"),
  ]);
}
