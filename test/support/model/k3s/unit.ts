import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Host } from "../host.ts";
import { memo } from "../memo.ts";
import { documentsOf } from "../services.ts";

// How systemd starts k3s, and what k3s then reads. Nothing in this folder asks the planners.

export const k3sUnits = ["k3s", "k3s-agent"];

/** What k3s was started with. */
export interface Started {
  readonly role: "server" | "agent";
  readonly version: string;
  readonly configFile: string;
  readonly options: Readonly<Record<string, unknown>>;
  readonly name: string;
  readonly address: string;
  readonly dataDir: string;
  readonly token?: string;
  readonly agentToken?: string;
  /** What `ExecStartPost` deletes. */
  readonly removedWhenReady: readonly string[];
}

export interface K3sProcess extends Started {
  /** For a server: which of the world's clusters it has, and where. */
  readonly cluster?: number;
  readonly store?: "sqlite" | "etcd" | "external";
  /** A kubelet registers once in its life. */
  readonly hasRegistered?: boolean;
  readonly lostStoreAt?: number;
}

export function k3sOn(host: Host): (K3sProcess & { unit: string; isUp: boolean }) | undefined {
  const unit = k3sUnits.find((one) => ["starting", "up"].includes(host.service(one).phase));
  return unit && { ...host.service(unit).k3s, unit, isUp: host.isUp(unit) };
}

export function amend(host: Host, unit: string, change: Partial<K3sProcess>): void {
  host.update(unit, { k3s: { ...host.service(unit).k3s, ...change } });
}

const directives = memo((unit: string, key: string) =>
  [...unit.matchAll(new RegExp(`^${key}=(.*)$`, "gm"))].map(([, line]) =>
    line
      .match(/"(?:[^"\\]|\\.)*"|\S+/g)
      .map((word) => (word.startsWith('"') ? JSON.parse(word) : word).replace(/([%$])\1/g, "$1")),
  ),
);

/** Nothing, if systemd does not get as far as k3s, or k3s waits for a file. */
export function readUnit(host: Host, unit: string): { started: Started; loaded: Map<string, string> } | undefined {
  const unitPath = `/etc/systemd/system/${unit}.service`;
  const text = host.read(unitPath) ?? "";
  const [[program, role, , configFile] = []] = directives(text, "ExecStart");
  const version = /^1\.\d+\.\d+\+k3s\d+/.exec(host.read(program) ?? "")?.[0];
  const config = host.read(configFile);
  if (!version || config === undefined || !directives(text, "ExecStartPre").every((words) => passes(host, words)))
    return;

  const environmentFiles = directives(text, "EnvironmentFile").map(([path]) => path.replace(/^-/, ""));
  const initialises = environmentFiles.some((path) => /^K3S_CLUSTER_INIT=true$/m.test(host.read(path) ?? ""));
  const options = { "cluster-init": initialises, ...documentsOf(config)[0] };
  const tokenFiles = [options["token-file"], options["agent-token-file"]].filter(Boolean);
  if (!tokenFiles.every((path) => host.files.has(path))) return;

  const lasting = environmentFiles.filter((path) => !path.startsWith("/run/"));
  const paths = [unitPath, program, configFile, "/etc/rancher/k3s/registries.yaml", ...lasting, ...tokenFiles];
  return {
    loaded: new Map(paths.map((path) => [path, host.read(path)])),
    started: {
      role,
      version,
      configFile,
      options,
      name: options["node-name"] ?? host.name,
      address: options["node-ip"] ?? host.address,
      dataDir: options["data-dir"] ?? "/var/lib/rancher/k3s",
      token: host.read(options["token-file"])?.trim() ?? options.token,
      agentToken: host.read(options["agent-token-file"])?.trim() ?? options["agent-token"],
      removedWhenReady: directives(text, "ExecStartPost").flatMap(([command, , ...files]) =>
        command === "/bin/rm" ? files : [],
      ),
    },
  };
}

/** `sh -c SCRIPT sh PATHS` is run by a real shell, on copies of what the host has at those paths. */
function passes(host: Host, [program, , script, , ...paths]: readonly string[]): boolean {
  if (program !== "/bin/sh") return true;
  // Only the keys of a configuration are kept, so that few shells serve all hosts.
  const contents = paths.map((path) =>
    host.etcdData.has(path) ? "" : (host.read(path)?.replace(/:.*/g, ":") ?? null),
  );
  return runShell(
    script,
    contents.map((content, index) => (paths[index].endsWith(".yaml") ? content : content && "-")),
  );
}

const runShell = memo((script: string, contents: readonly (string | null)[]): boolean => {
  const folder = mkdtempSync(join(tmpdir(), "kubekeel-model-"));
  try {
    const paths = contents.map((_, index) => join(folder, String(index)));
    for (const [index, content] of contents.entries()) if (content !== null) writeFileSync(paths[index], content);
    return spawnSync("/bin/sh", ["-c", script, "sh", ...paths]).status === 0;
  } finally {
    rmSync(folder, { recursive: true });
  }
});
