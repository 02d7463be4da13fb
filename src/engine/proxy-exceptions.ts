import { isIPv4 } from "node:net";
import type { HostSpec, Strings } from "../spec/cluster.ts";

/**
 * The proxy variables for an environment file that now reads `found`. The address of a host that did not answer stays
 * among the exceptions, and their order is no reason for a restart.
 */
export function proxyEnvironmentFor({ proxyEnvironment, lacksExceptions }: HostSpec, found = ""): Strings {
  const written = /^NO_PROXY="?(.*?)"?$/m.exec(found)?.[1];
  if (written === undefined || proxyEnvironment.NO_PROXY === undefined) return proxyEnvironment;
  const has = new Set(written.split(","));
  const kept = lacksExceptions ? [...has].filter((entry) => isIPv4(entry)) : [];
  const wanted = [...new Set([...proxyEnvironment.NO_PROXY.split(","), ...kept])];
  if (wanted.length === has.size && wanted.every((entry) => has.has(entry)))
    return { ...proxyEnvironment, NO_PROXY: written };
  return lacksExceptions ? { ...proxyEnvironment, NO_PROXY: wanted.join(",") } : proxyEnvironment;
}
