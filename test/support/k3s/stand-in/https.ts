import { once } from "node:events";
import { STATUS_CODES } from "node:http";
import { type RequestOptions, request } from "node:https";
import { text } from "node:stream/consumers";
import { failing } from "./process.ts";
import { hashOf, parseToken } from "./token.ts";

export class StatusError extends Error {
  readonly status: number;

  constructor(url: string, status: number, body: string) {
    super(`${url}: ${status} ${STATUS_CODES[status]}: ${/"message": ?"(.*?[^\\])"/.exec(body)?.[1] ?? body.trim()}`);
    this.status = status;
  }
}

/** For `catch`: these statuses are an answer. */
export function tolerating(...statuses: number[]): (error: unknown) => undefined {
  return (error) => {
    if (error instanceof StatusError && statuses.includes(error.status)) return undefined;
    throw error;
  };
}

export async function fetchText(url: string, options: RequestOptions, body?: string): Promise<string> {
  const sent = request(url, { ...options, signal: AbortSignal.timeout(options.method === "PUT" ? 70_000 : 10_000) });
  // An error that comes after the answer has begun is reported by the answer.
  const [response] = await once(sent.on("error", () => {}).end(body), "response");
  const answer = await text(response);
  if (response.statusCode >= 300) throw new StatusError(url, response.statusCode, answer);
  return answer;
}

/** Asks a server's supervisor for a path, or puts the body there. */
export type Supervisor = (path: string, headers?: Record<string, string>, body?: object) => Promise<string>;

/** Checks the server's CA against the token. The password is checked only when something is asked for. */
export async function trustServer(server: string, token: string, user: "server" | "node"): Promise<Supervisor> {
  const { caHash, password } = parseToken(token);
  if (!server.startsWith("https://")) throw new Error(`only https:// URLs are supported, invalid scheme: ${server}`);
  const at = (path: string): string => new URL(path, server).href;
  const ca = await fetchText(at("/cacerts"), { rejectUnauthorized: false }).catch(failing("failed to get CA certs"));
  await fetchText(at("/cacerts"), { ca }).catch(failing("CA cert validation failed"));
  if (caHash && caHash !== hashOf(ca)) {
    throw new Error(`token CA hash does not match the Cluster CA certificate hash: ${caHash} != ${hashOf(ca)}`);
  }
  return (path, headers, body) =>
    fetchText(
      at(path),
      { ca, auth: `${user}:${password}`, headers, method: body ? "PUT" : "GET" },
      JSON.stringify(body),
    );
}

export interface Credentials {
  readonly ca?: string;
  readonly cert?: string;
  readonly key?: string;
}

// biome-ignore lint/suspicious/noExplicitAny: the API's objects are read as they come.
export type ApiObject = any;

/** A patch is a strategic merge. */
export type Api = (
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE",
  path: string,
  body?: object,
) => Promise<ApiObject>;

export function apiAt(server: string, credentials: Credentials): Api {
  return async (method, path, body) => {
    const headers = { "content-type": `application/${method === "PATCH" ? "strategic-merge-patch+json" : "json"}` };
    return JSON.parse(await fetchText(server + path, { ...credentials, method, headers }, JSON.stringify(body)));
  };
}
