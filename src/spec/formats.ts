import { posix } from "node:path";
import { split } from "shlex";
import { isDnsName } from "./addresses.ts";
import type { Strings, Taint } from "./cluster.ts";
import { isList, isMap, type Kind, kind, listOf, Mismatch, mapOf, matching, text, toBoolean } from "./kinds.ts";

/** Its characters mean nothing to a shell, a unit file or a comma-separated flag. */
export const path = kind("an absolute path of letters, digits and ._+@-", (value) => {
  if (typeof value !== "string" || !/^\/[\w.+@/-]{0,1000}$/.test(value)) return undefined;
  if (value.split("/").includes("..")) return undefined;
  return posix.normalize(value).replace(/(?<=.)\/$/, "");
});

const sharedDirectories = new Set(
  `/ /etc /etc/kubernetes /etc/pki /etc/pki/tls /etc/ssl /etc/ssl/certs /etc/ssl/private /home /media /mnt /opt /root
  /run /srv /var /var/backups /var/cache /var/lib /var/lib/kubelet /var/local /var/log /var/opt /var/run /var/spool /usr /usr/lib
  /usr/libexec /usr/local /usr/local/etc /usr/local/lib /usr/local/share /usr/share`.split(/\s+/),
);
const systemTrees = `/bin /boot /dev /etc/ssh /etc/systemd /etc/kubernetes/manifests /lib /lib64 /proc /sbin /sys
  /usr/bin /usr/sbin /usr/local/bin /usr/local/sbin /var/lib/dpkg /var/lib/rpm /var/lib/kubelet/pods`.split(/\s+/);

/** A directory that kubekeel may move aside or, on `reset`, delete. */
export const ownDirectory = kind("a directory of its own", (value) => {
  const directory = path.parse(value);
  const isShared = sharedDirectories.has(directory) || /^\/(home\/[^/]+|(var\/)?tmp)$/.test(directory);
  if (!isShared && !systemTrees.some((tree) => isWithin(directory, tree))) return directory;
  throw new Mismatch(value, "a directory of its own", { fix: "name a directory that holds nothing else" });
});

export function isWithin(inner: string, outer: string): boolean {
  return inner === outer || inner.startsWith(`${outer}/`);
}

/** A path that Kubernetes's own tools take for granted. */
export function fixedPath(usual: string): Kind<string> {
  return kind(usual, (value) => {
    if (path.parse(value) === usual) return usual;
    throw new Mismatch(value, usual, { unsupported: true });
  });
}

export const url = kind("an http or https URL", (value) => {
  if (typeof value !== "string" || !/^https?:\/\/[^\s\p{Cc}"\\`]+$/u.test(value)) return undefined;
  return URL.canParse(value) ? value : undefined;
});

export const httpsUrl = kind("an https URL", (value) => {
  const parsed = url.parse(value);
  return parsed.startsWith("https:") ? parsed : undefined;
});

/** Programs take a proxy with no scheme as an http one. */
export const proxyUrl = kind("a proxy's URL", (value) => {
  const written = text.parse(value);
  const whole = written.includes("://") ? written : `http://${written}`;
  return typeof value === "string" && /^[^\s"\\`]+$/.test(whole) && URL.canParse(whole) ? whole : undefined;
});

function quotedText(label: string, pattern: RegExp): Kind<string> {
  return kind(label, (value) => {
    if (typeof value === "number") {
      const fix = "write it in full and in quotes: unquoted, 1.30 is read as the number 1.3";
      throw new Mismatch(value, label, { fix });
    }
    return typeof value === "string" ? pattern.exec(value.trim())?.[1] : undefined;
  });
}

export const version = quotedText("a version with three numbers", /^v?(\d+\.\d+\.\d+(-(alpha|beta|rc)\.\d+)?)$/i);
export const shortVersion = quotedText("a version", /^v?(\d+\.\d+(\.\d+)?)$/i);
export const imageTag = quotedText("an image tag", /^(\w[\w.-]{0,127})$/);

export const imageRepository = kind("a registry or image name with no tag", (value) => {
  const name = text.parse(value).replace(/\/$/, "");
  return /^[a-z0-9][a-z0-9.-]*(:\d+)?(\/[a-z0-9][a-z0-9._-]*)*$/.test(name) ? name : undefined;
});

export const duration = kind("a duration such as 1m30s", (value) => {
  const written = text.parse(value);
  if (written === "0") return "0s";
  return /^(\d+(\.\d+)?(ns|us|ms|s|m|h))+$/.test(written) ? written : undefined;
});

const secondsIn: Readonly<Record<string, number>> = { ns: 1e-9, us: 1e-6, ms: 1e-3, s: 1, m: 60, h: 3600 };

export function secondsOf(written: string): number {
  const parts = [...written.matchAll(/([\d.]+)([a-z]+)/g)];
  return parts.reduce((sum, [, amount, unit = ""]) => sum + Number(amount) * (secondsIn[unit] ?? 0), 0);
}

export const quantity = matching("a quantity such as 256Mi", /^\d+(\.\d+)?([mkMGTPE]|[KMGTPE]i)?$/);
export const word = matching("a word", /^[\w][\w.:/-]*$/);
export const interfaceName = matching("an interface's name", /^[\w][\w.@:-]{0,14}$/);

/** Arguments as a shell would split them. No shell ever sees them. */
export const shellWords = kind<readonly string[]>("arguments with closed quotes", (value) => {
  if (typeof value !== "string" || value.includes("\0")) return undefined;
  try {
    return split(value);
  } catch {
    return undefined;
  }
});

const flagName = kind("a flag's name", (value) => /^-{0,2}([a-z][a-z0-9._-]*)$/.exec(text.parse(value))?.[1]);
const flagValue = kind("its value", (value) =>
  isList(value) ? listOf(text).parse(value).join(",") : text.parse(value),
);
export const flags = mapOf(flagName, flagValue);

/** Kubespray joins the items into one command line, so an item may hold several words. */
export const commandLine = kind<readonly string[]>("a list of flags", (value) => {
  const items = isList(value) ? value : [value];
  const words = items.flatMap((item) => shellWords.parse(item)).map((each) => text.parse(each));
  return words.length === 0 || words[0]?.startsWith("-") ? words : undefined;
});

export const featureGates = kind<Readonly<Record<string, boolean>>>("a list of Name=true or Name=false", (value) => {
  const pairs = isMap(value)
    ? Object.entries(value)
    : listOf(text)
        .parse(value)
        .map((gate) => gate.split(/\s*=\s*/));
  const gates = pairs.map(([name, state]) => [String(name), toBoolean(state)] as const);
  const areValid = gates.every(([name, state]) => /^[A-Z]\w*$/.test(name) && state !== undefined);
  return areValid ? Object.fromEntries(gates.map(([name, state]) => [name, state === true])) : undefined;
});

const labelWord = /^[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$/;

const labelKey = kind("a label's key", (value) => {
  const key = text.parse(value);
  const slash = key.indexOf("/");
  const hasValidPrefix = slash === -1 || isDnsName(key.slice(0, slash));
  return hasValidPrefix && labelWord.test(key.slice(slash + 1)) ? key : undefined;
});

const labelValue = kind("a label's value", (value) => {
  const written = text.parse(value ?? "");
  return written === "" || labelWord.test(written) ? written : undefined;
});

export const labels: Kind<Strings> = mapOf(labelKey, labelValue);

const effects = ["NoSchedule", "PreferNoSchedule", "NoExecute"] as const;

export const taint = kind<Taint>("a taint such as key=value:NoSchedule", (value) => {
  const [, key, given, effectName] = /^([^=:]+)(?:=([^:]*))?:(\w+)$/.exec(text.parse(value)) ?? [];
  const effect = effects.find((each) => each === effectName);
  if (!key || !effect) return undefined;
  return { key: labelKey.parse(key), ...(given ? { value: labelValue.parse(given) } : {}), effect };
});
