import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { gateway } from "../../src/lab/layout.ts";
import { onBridge } from "../../src/lab/network.ts";
import type { TestLab } from "./lab.ts";

/** Serves the lab's mirror as the download sites and a registry would: on the lab's gateway, or on this machine's loopback. */
export async function serveUpstream(
  lab: TestLab,
  where: "gateway" | "loopback",
): Promise<{ url: string; stop(): void }> {
  const url = where === "gateway" ? `http://${gateway}:5000` : `http://127.0.0.1:${20_000 + (process.pid % 10_000)}`;
  const { hostname, port } = new URL(url);
  const script = [
    process.execPath,
    "--import=tsx",
    join(import.meta.dirname, "upstream.ts"),
    lab.mirror,
    hostname,
    port,
  ];
  const [program, ...args] = [...(where === "gateway" ? onBridge(lab.name) : []), ...script];
  const server = spawn(program, args, { stdio: ["pipe", "pipe", "inherit"] });
  await once(server.stdout, "data");
  return { url, stop: () => void server.stdin.end() };
}
