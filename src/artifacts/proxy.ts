import { BlockList, isIP } from "node:net";
import { KubekeelError } from "../errors.ts";

export type Environment = Readonly<Record<string, string | undefined>>;

/** The proxy that the usual variables name for this URL. As for curl, the lower-case name wins. */
export function proxyFor(url: URL, env: Environment): URL | undefined {
  const read = (name: string): string => (env[name] || env[name.toUpperCase()] || "").trim();
  const variable = url.protocol === "https:" ? "https_proxy" : "http_proxy";
  const proxy = read(variable);
  const exceptions = read("no_proxy")
    .toLowerCase()
    .split(/[\s,]+/);
  if (!proxy || exceptions.some((exception) => covers(exception, url))) return undefined;

  const withScheme = proxy.includes("://") ? proxy : `http://${proxy}`;
  if (/^https?:/i.test(withScheme) && URL.canParse(withScheme)) return new URL(withScheme);
  throw new KubekeelError({
    code: "usage",
    cause: `${variable.toUpperCase()} is not an http or https URL`,
    fix: "write it as http://[user:password@]host:port, with special characters percent-encoded",
  });
}

/** An exception is `*`, a subnet, or an address or domain (with its subdomains) and perhaps a port. */
function covers(exception: string, url: URL): boolean {
  const host = withoutBrackets(url.hostname);
  if (exception === "*" || exception === host) return true;
  if (exception.includes("/")) return isInSubnet(host, exception);

  const [, name = "", port] = /^(?:\*?\.)?(.+?)(?::(\d+))?$/.exec(exception) ?? [];
  if (port !== undefined && port !== (url.port || (url.protocol === "https:" ? "443" : "80"))) return false;
  return host === withoutBrackets(name) || (name !== "" && !isIP(host) && host.endsWith(`.${name}`));
}

function isInSubnet(host: string, subnet: string): boolean {
  const [, network = "", length] = /^(.+)\/(\d+)$/.exec(subnet) ?? [];
  const family = isIP(host);
  if (family === 0 || family !== isIP(network) || Number(length) > (family === 4 ? 32 : 128)) return false;
  const type = family === 4 ? "ipv4" : "ipv6";
  const list = new BlockList();
  list.addSubnet(network, Number(length), type);
  return list.check(host, type);
}

function withoutBrackets(host: string): string {
  return host.replace(/^\[(.*)\]$/, "$1");
}
