import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { dirname } from "node:path";
import { until } from "./process.ts";
import type { Settings } from "./settings.ts";

/** What servers and agents alike make of their settings and their host. */
export interface Machine {
  readonly settings: Settings;
  readonly dataDir: string;
  readonly name: string;
  readonly address: string;
  /** Empty if none was given. */
  readonly token: string;
}

export async function describeMachine(settings: Settings): Promise<Machine> {
  return {
    settings,
    dataDir: settings.text("data-dir") || "/var/lib/rancher/k3s",
    name: (settings.text("node-name") || hostname()).toLowerCase(),
    address: settings.items("node-ip")[0] ?? defaultAddress(),
    token: await secretOf(settings, "token"),
  };
}

/** The file beats the value, and k3s waits for it to appear. */
export async function secretOf(settings: Settings, name: "token" | "agent-token"): Promise<string> {
  const file = settings.text(`${name}-file`);
  if (!file) return settings.text(name);
  return until(`Waiting for ${file} to be available`, async () => readFileSync(file, "utf8").trim(), 2_000);
}

function defaultAddress(): string {
  const ip = (...args: string[]) => JSON.parse(execFileSync("ip", ["-4", "-json", ...args], { encoding: "utf8" }));
  const [route] = ip("route", "show", "default");
  if (!route) throw new Error('no default routes found in "/proc/net/route" or "/proc/net/ipv6_route"');
  return ip("address", "show", "dev", route.dev)[0].addr_info[0].local;
}

export function readIfThere(path: string): string | undefined {
  return existsSync(path) ? readFileSync(path, "utf8") : undefined;
}

export function write(path: string, content: string, mode = 0o600): void {
  mkdirSync(dirname(path), { recursive: true, mode: path.startsWith("/etc/") ? 0o755 : 0o700 });
  writeFileSync(`${path}.tmp`, content, { mode });
  renameSync(`${path}.tmp`, path);
}

/** The file's content, which is made the first time. */
export function remembered(path: string, make: () => string): string {
  if (!existsSync(path)) write(path, make());
  return readFileSync(path, "utf8");
}
