import { unescape as percentDecode } from "node:querystring";
import type { Readable } from "node:stream";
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
  /** For `get`. Like a password, `authorization` does not follow a redirect to another server. */
  readonly headers?: Readonly<Record<string, string>>;
}

/** Why a URL gave no file. Its message holds no credentials. */
export class HttpFailure extends Error {
  readonly status: number | undefined;
  readonly mayPass: boolean;
  /** How the server wants its clients to log in. */
  readonly challenge: string | undefined;

  constructor(
    reason: string,
    { status, mayPass, challenge }: { status?: number; mayPass: boolean; challenge?: string },
  ) {
    super(reason);
    this.status = status;
    this.mayPass = mayPass;
    this.challenge = challenge;
  }
}

export const defaultPatience: Patience = { silenceMs: 30_000, pausesMs: [250, 1000, 4000] };
const sliceBytes = 256 * 1024;

export interface Request {
  readonly method: "GET" | "HEAD" | "PUT" | "POST" | "DELETE";
  readonly headers: Readonly<Record<string, string>>;
  readonly body?: Uint8Array;
}

export interface Response {
  readonly status: number;
  readonly headers: Dispatcher.ResponseData["headers"];
  readonly chunks: AsyncIterable<Uint8Array>;
}

/** The connections of one attempt. They end on `close`, on the signal, or when nothing moves for too long. */
export class Line {
  readonly #ended = new AbortController();
  readonly #options: HttpOptions;
  readonly #silence: NodeJS.Timeout;
  #dial: Promise<Dial> | undefined;
  readonly #hangUp = (): void => this.#ended.abort();

  constructor(options: HttpOptions) {
    const { silenceMs } = options.patience ?? defaultPatience;
    this.#options = options;
    this.#silence = setTimeout(() => this.#ended.abort(new Error(`no answer for ${silenceMs / 1000} s`)), silenceMs);
    options.signal?.addEventListener("abort", this.#hangUp);
  }

  async request(url: URL, { method, headers, body }: Request): Promise<Response> {
    this.#options.signal?.throwIfAborted();
    this.#dial ??= dialler(this.#options.env, this.#ended);
    const dial = await this.#dial;
    const response = await dial(url).request({
      method,
      origin: url.origin,
      path: url.pathname + url.search,
      headers: { "user-agent": "kubekeel", ...headers, ...(body && { "content-length": String(body.length) }) },
      // undici takes any iterable, though its types do not say so.
      body: body?.length ? (watched(slicesOf(body), this.#silence) as Readable) : undefined,
    });
    this.#silence.refresh();
    // Hanging up fails a body that nobody reads.
    response.body.on("error", () => {});
    return { status: response.statusCode, headers: response.headers, chunks: watched(response.body, this.#silence) };
  }

  /** What to throw for an error that came up on this line. */
  failure(error: unknown): Error {
    if (error instanceof KubekeelError || error instanceof HttpFailure) return error;
    return transportFailure(this.#ended.signal.reason ?? error);
  }

  close(): void {
    clearTimeout(this.#silence);
    this.#options.signal?.removeEventListener("abort", this.#hangUp);
    this.#hangUp();
  }
}

type Dial = (url: URL) => Dispatcher;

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

/** In pieces, so that a slow upload is seen to move. */
function* slicesOf(body: Uint8Array): Iterable<Uint8Array> {
  for (let start = 0; start < body.length; start += sliceBytes) yield body.subarray(start, start + sliceBytes);
}

async function* watched(
  chunks: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
  silence: NodeJS.Timeout,
): AsyncIterable<Uint8Array> {
  for await (const chunk of chunks) {
    silence.refresh();
    yield chunk;
  }
}

export function authorization({ username, password }: URL): { authorization?: string } {
  if (!username && !password) return {};
  return { authorization: `Basic ${Buffer.from(percentDecode(`${username}:${password}`)).toString("base64")}` };
}

export function transportFailure(error: unknown): HttpFailure {
  const { code = "", message } = error as NodeJS.ErrnoException;
  const isLasting = /CERT|SELF_SIGNED|UNABLE_TO_|INVALID_ARG/.test(code);
  return new HttpFailure(message || code, { mayPass: !isLasting });
}
