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
  const line = new AbortController();
  const hangUp = (): void => line.abort();
  const silence = setTimeout(() => line.abort(new Error(`no answer for ${silenceMs / 1000} s`)), silenceMs);
  signal?.addEventListener("abort", hangUp);
  try {
    signal?.throwIfAborted();
    const { headers, body } = await followRedirects(first, await dialler(env, line), silence);
    const totalBytes = Number(headers["content-length"]) || undefined;
    return await consume({ chunks: watched(body, silence), totalBytes });
  } catch (error) {
    if (error instanceof KubekeelError || error instanceof HttpFailure) throw error;
    throw transportFailure(line.signal.reason ?? error);
  } finally {
    clearTimeout(silence);
    signal?.removeEventListener("abort", hangUp);
    hangUp();
  }
}

type Dial = (url: URL) => Dispatcher;

async function followRedirects(first: URL, dial: Dial, silence: NodeJS.Timeout): Promise<Dispatcher.ResponseData> {
  let url = first;
  for (let redirects = 0; redirects <= maxRedirects; redirects++) {
    // A redirect to another server must not carry the password there.
    const headers = { "user-agent": "kubekeel", ...authorization(url.origin === first.origin ? first : url) };
    const response = await dial(url).request({
      method: "GET",
      origin: url.origin,
      path: url.pathname + url.search,
      headers,
    });
    silence.refresh();
    // Hanging up fails a body that nobody reads.
    response.body.on("error", () => {});
    if (response.statusCode === 200) return response;
    if (!redirectStatuses.includes(response.statusCode)) throw refusal(response.statusCode);
    url = redirectTarget(url, response.headers.location);
  }
  throw new HttpFailure(`more than ${maxRedirects} redirects`, { mayPass: false });
}

/** Connects directly or through the URL's proxy. Aborting `line` closes every connection. */
async function dialler(env: Environment, line: AbortController): Promise<Dial> {
  const { Agent, Pool, ProxyAgent } = await import("undici");
  const dispatchers: Dispatcher[] = [];
  line.signal.addEventListener("abort", () => {
    for (const dispatcher of dispatchers) dispatcher.destroy(() => {});
  });

  const through = (proxy: URL): Dispatcher =>
    new ProxyAgent({
      uri: proxy.origin,
      token: authorization(proxy).authorization,
      // Proxies commonly allow tunnels to port 443 only, so plain HTTP is passed on untunnelled.
      proxyTunnel: false,
      // When a proxy hangs up on a request for a tunnel, undici would ask again at once, and for ever.
      factory: (origin, options) =>
        new Pool(origin, options).on("connectionError", (_, __, error) => line.abort(error)),
    });

  return (url) => {
    line.signal.throwIfAborted();
    const proxy = proxyFor(url, env);
    const dispatcher = proxy ? through(proxy) : new Agent();
    dispatchers.push(dispatcher);
    return dispatcher;
  };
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
