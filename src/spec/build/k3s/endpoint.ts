import { dialledName } from "../../addresses.ts";
import type { K3sSpec } from "../../k3s.ts";
import { Mismatch, text } from "../../kinds.ts";
import type { SettingsReader } from "../../reader.ts";
import { readVariable } from "../../readings.ts";
import type { Context } from "../context.ts";
import type { Shared } from "./agreement.ts";
import type { NodeOptions } from "./options.ts";

/** The names by which the inventory reaches the host. */
export function loginNames(read: SettingsReader, host: string): string[] {
  const variables = read.source.variablesOf(host);
  const given = ["ansible_host", "ansible_ssh_host"].map((name) => readVariable(name, { kind: text }, host, variables));
  return [host, ...given.flatMap((reading) => reading?.value ?? [])].map((name) => String(name).toLowerCase());
}

/** The names and addresses that are the host's own. Its facts' other addresses may be a virtual one, passing through. */
export function namesOf({ read, facts, addresses }: Context, host: string): string[] {
  const { ansible_hostname, ansible_fqdn, ansible_default_ipv4 } = facts.get(host) ?? {};
  const { address, accessAddress } = addresses.get(host) ?? {};
  const routed = (ansible_default_ipv4 as { address?: string } | undefined)?.address;
  const known = [ansible_hostname, ansible_fqdn, routed, address, accessAddress];
  return [...loginNames(read, host), ...known.flatMap((name) => (name ? [String(name).toLowerCase()] : []))];
}

export function isDialable(name: string): boolean {
  try {
    return dialledName.parse(name) === name;
  } catch (error) {
    if (error instanceof Mismatch) return false;
    throw error;
  }
}

export function namesOfServers(context: Context, nodes: readonly NodeOptions[]): ReadonlySet<string> {
  const servers = nodes.filter(({ role }) => role === "server");
  return new Set(
    servers.flatMap((server) => [
      ...namesOf(context, server.host),
      ...["node-name", "node-external-ip", "advertise-address"].flatMap((key) => server.list(key)),
    ]),
  );
}

/** Where the servers listen, and the fixed address that stands for them, if there is one. */
export function buildEndpoint(
  context: Context,
  nodes: readonly NodeOptions[],
  shared: Shared,
): Pick<K3sSpec, "httpsPort" | "registration"> {
  const { read } = context;
  const servers = nodes.filter(({ role }) => role === "server");
  const ofServers = namesOfServers(context, nodes);
  const listening = Number(shared["https-listen-port"]);
  const dialled = read.get("api_port");

  const named = read.get("api_endpoint")?.toLowerCase();
  let registration =
    named === undefined || ofServers.has(named) ? undefined : { address: named, port: dialled ?? listening };
  // Until the hosts are seen, it may yet turn out to be a server's.
  const isSettled = !read.source.awaitsFacts;
  if (registration && !isDialable(registration.address)) {
    read.refuse(["api_endpoint"], {
      code: "setting-invalid",
      cause: `${read.reading("api_endpoint")?.variable} is not a DNS name or an IPv4 address`,
      fix: "give it with no scheme and no port; the port is api_port",
    });
  }

  for (const node of nodes.filter((each) => each.get("server") !== undefined)) {
    const url = new URL(node.text("server") ?? "");
    const own = { address: url.hostname, port: Number(url.port || 443) };
    if (url.protocol !== "https:" || !isDialable(own.address)) {
      const cause = "server is not an https URL with a DNS name or an IPv4 address";
      node.refuse(["server"], { code: "setting-invalid", cause, fix: "write it as https://NAME:6443" });
    } else if (!ofServers.has(own.address)) {
      registration ??= own;
      if (isSettled && (registration.address !== own.address || registration.port !== own.port)) {
        const cause = `server names ${url.host}, and the cluster's fixed address is ${registration.address}:${registration.port}`;
        node.refuse(["server"], { cause, fix: "keep one of the two" });
      }
    }
  }

  const inherited = nodes.flatMap((node) => node.inherited?.registration ?? []);
  if (named === undefined) registration ??= inherited.find(({ address }) => !ofServers.has(address));

  if (registration || dialled === undefined) return { httpsPort: listening, registration };
  if (dialled !== listening && servers.some((server) => server.get("https-listen-port") !== undefined)) {
    read.refuse(["api_port", "api_endpoint"], {
      cause: `api_port is ${dialled}, and the servers' https-listen-port is ${listening}`,
      fix: "make them the same, or name the balancer in between in api_endpoint",
    });
  }
  return { httpsPort: dialled };
}
