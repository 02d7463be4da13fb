import { STATUS_CODES } from "node:http";
import { unescape as percentDecode } from "node:querystring";
import { setTimeout as sleep } from "node:timers/promises";
import type { Dispatcher } from "undici";
import { KubekeelError } from "../errors.ts";
import { type Environment, proxyFor } from "./proxy.ts";

export interface Patience {
  /** How long a server may say nothing, at any point. A slow download that keeps moving has no limit. */
  readonly silenceMs: number;
  /** The pause before each retry. */
  readonly pausesMs: readonly number[];
}

export interface HttpOptions {
  readonly env: Environment;
  readonly signal?: AbortSignal;
  readonly patience?: Patience;
}

export interface Body {
  readonly chunks: AsyncIterable<Uint8Array>;
  readonly totalBytes?: number;
}

/** Why a URL gave no file. Its message holds no credentials. */
export class HttpFailure extends Error {
  readonly status: number | undefined;
  readonly mayPass: boolean;

  constructor(reason: string, { status, mayPass }: { status?: number; mayPass: boolean }) {
    super(reason);
    this.status = status;
    this.mayPass = mayPass;
  }
}

const defaultPatience: Patience = { silenceMs: 30_000, pausesMs: [250, 1000, 4000] };
const maxRedirects = 10;
const redirectStatuses = [301, 302, 303, 307, 308];

/** The URL without its user, password and query, any of which may be a secret. */
export function publicUrl(url: URL): string {
  return url.origin + url.pathname;
}

/** Hands the body to `consume`, and does so again from the start after a fault that may pass. */
export async function get<T>(url: URL, options: HttpOptions, consume: (body: Body) => Promise<T>): Promise<T> {
  const { silenceMs, pausesMs } = options.patience ?? defaultPatience;
  for (let retries = 0; ; retries++) {
    try {
      return await getOnce(url, options, silenceMs, consume);
    } catch (error) {
      options.signal?.throwIfAborted();
      const pause = pausesMs[retries];
      if (!(error instanceof HttpFailure && error.mayPass) || pause === undefined) throw error;
      await sleep(pause, undefined, { signal: options.signal });
    }
  }
}

async function getOnce<T>(
  first: URL,
  { env, signal }: HttpOptions,
  silenceMs: number,
  consume: (body: Body) => Promise<T>,
): Promise<T> {
  let url = first;
  for (let redirects = 0; redirects <= maxRedirects; redirects++) {
    const dispatcher = await dispatcherFor(url, env);
    const hangUp = (reason: Error): void => void dispatcher.destroy(reason).catch(() => {});
    const cancel = (): void => hangUp(new Error("cancelled"));
    const silence = setTimeout(() => hangUp(new Error(`no answer for ${silenceMs / 1000} s`)), silenceMs);
    signal?.addEventListener("abort", cancel);
    try {
      signal?.throwIfAborted();
      const { statusCode, headers, body } = await dispatcher.request({
        method: "GET",
        origin: url.origin,
        path: url.pathname + url.search,
        // A redirect to another server must not carry the password there.
        headers: { "user-agent": "kubekeel", ...authorization(url.origin === first.origin ? first : url) },
      });
      body.on("error", () => {});
      if (statusCode === 200) {
        const totalBytes = Number(headers["content-length"]) || undefined;
        return await consume({ chunks: watched(body, silence), totalBytes });
      }
      if (!redirectStatuses.includes(statusCode)) throw refusal(statusCode);
      url = redirectTarget(url, headers.location);
    } catch (error) {
      throw error instanceof KubekeelError || error instanceof HttpFailure ? error : transportFailure(error);
    } finally {
      clearTimeout(silence);
      signal?.removeEventListener("abort", cancel);
      cancel();
    }
  }
  throw new HttpFailure(`more than ${maxRedirects} redirects`, { mayPass: false });
}

async function dispatcherFor(url: URL, env: Environment): Promise<Dispatcher> {
  const { Agent, ProxyAgent } = await import("undici");
  const proxy = proxyFor(url, env);
  if (!proxy) return new Agent();
  // Proxies commonly allow tunnels to port 443 only, so plain HTTP is passed on untunnelled.
  return new ProxyAgent({ uri: proxy.origin, token: authorization(proxy).authorization, proxyTunnel: false });
}

async function* watched(chunks: AsyncIterable<Uint8Array>, silence: NodeJS.Timeout): AsyncIterable<Uint8Array> {
  for await (const chunk of chunks) {
    silence.refresh();
    yield chunk;
  }
}

function authorization({ username, password }: URL): { authorization?: string } {
  if (!username && !password) return {};
  return { authorization: `Basic ${Buffer.from(percentDecode(`${username}:${password}`)).toString("base64")}` };
}

export function redirectTarget(from: URL, location: unknown): URL {
  if (typeof location !== "string" || !URL.canParse(location, from.href)) {
    throw new HttpFailure("a redirect names no URL", { mayPass: false });
  }
  const target = new URL(location, from);
  if (target.protocol === "https:" || target.protocol === from.protocol) return target;
  throw new HttpFailure(`it redirects to ${target.protocol}//${target.host}, which is not HTTPS`, { mayPass: false });
}

function refusal(status: number): HttpFailure {
  const mayPass = status === 408 || status === 429 || status >= 500;
  return new HttpFailure(`the server answered ${status} ${STATUS_CODES[status] ?? ""}`.trim(), { status, mayPass });
}

function transportFailure(error: unknown): HttpFailure {
  const { code = "", message } = error as NodeJS.ErrnoException;
  const isLasting = /CERT|SELF_SIGNED|UNABLE_TO_|INVALID_ARG/.test(code);
  return new HttpFailure(message || code, { mayPass: !isLasting });
}
