import { STATUS_CODES } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import {
  authorization,
  defaultPatience,
  HttpFailure,
  type HttpOptions,
  Line,
  type Request,
  type Response,
  transportFailure,
} from "./line.ts";

export interface Body {
  readonly chunks: AsyncIterable<Uint8Array>;
  readonly totalBytes?: number;
}

const maxRedirects = 10;
const redirectStatuses = [301, 302, 303, 307, 308];

/** The URL without its user, password and query, any of which may be a secret. */
export function publicUrl(url: URL): string {
  return url.origin + url.pathname;
}

/** Hands the body to `consume`, and does so again from the start after a fault that may pass and cannot be resumed from. */
export function get<T>(url: URL, options: HttpOptions, consume: (body: Body) => Promise<T>): Promise<T> {
  return retrying(options, async () => {
    const line = new Line(options);
    try {
      const response = await followRedirects(url, line, options);
      const chunks = resuming(url, response, options);
      return await consume({ chunks, totalBytes: Number(response.headers["content-length"]) || undefined });
    } catch (error) {
      throw line.failure(error);
    } finally {
      line.close();
    }
  });
}

/** Goes on where a body broke off, if the server can tell that the file is still the same. Progress renews the patience. */
async function* resuming(url: URL, { headers, chunks }: Response, options: HttpOptions): AsyncIterable<Uint8Array> {
  const version = [headers.etag, headers["last-modified"]].find(
    (one) => typeof one === "string" && !one.startsWith("W/"),
  );
  if (typeof version !== "string" || headers["accept-ranges"] !== "bytes") return yield* chunks;
  let line: Line | undefined;
  for (let offset = 0, retries = 0; ; retries++) {
    try {
      const rest =
        line && (await followRedirects(url, line, options, { range: `bytes=${offset}-`, "if-range": version }));
      if (rest && !(rest.status === 206 && String(rest.headers["content-range"]).startsWith(`bytes ${offset}-`))) break;
      for await (const chunk of rest?.chunks ?? chunks) {
        offset += chunk.length;
        retries = 0;
        yield chunk;
      }
      return;
    } catch (error) {
      await pauseOrGiveUp(line?.failure(error) ?? transportFailure(error), retries, options);
    } finally {
      line?.close();
    }
    line = new Line(options);
  }
  throw new HttpFailure("the file changed during its download", { mayPass: true });
}

export async function retrying<T>(options: HttpOptions, attempt: () => Promise<T>): Promise<T> {
  for (let retries = 0; ; retries++) {
    try {
      return await attempt();
    } catch (error) {
      await pauseOrGiveUp(error, retries, options);
    }
  }
}

/** Throws the error, unless it may pass and there is patience left. */
export async function pauseOrGiveUp(error: unknown, retries: number, options: HttpOptions): Promise<void> {
  const { signal, patience = defaultPatience } = options;
  signal?.throwIfAborted();
  const pause = patience.pausesMs[retries];
  if (!(error instanceof HttpFailure && error.mayPass) || pause === undefined) throw error;
  await sleep(pause, undefined, { signal });
}

async function followRedirects(
  first: URL,
  line: Line,
  options: HttpOptions,
  range?: Request["headers"],
): Promise<Response> {
  const { authorization: _, ...harmless } = options.headers ?? {};
  let url = first;
  for (let redirects = 0; redirects <= maxRedirects; redirects++) {
    // A redirect to another server must not carry the password there.
    const login = url.origin === first.origin ? { ...authorization(first), ...options.headers } : authorization(url);
    const response = await line.request(url, { method: "GET", headers: { ...harmless, ...login, ...range } });
    if (response.status === 200 || (range && response.status === 206)) return response;
    if (!redirectStatuses.includes(response.status))
      throw refusal(response.status, response.headers["www-authenticate"]?.toString());
    url = redirectTarget(url, response.headers.location);
  }
  throw new HttpFailure(`more than ${maxRedirects} redirects`, { mayPass: false });
}

export function redirectTarget(from: URL, location: unknown): URL {
  if (typeof location !== "string" || !URL.canParse(location, from.href)) {
    throw new HttpFailure("a redirect names no URL", { mayPass: false });
  }
  const target = new URL(location, from);
  if (target.protocol === "https:" || target.protocol === from.protocol) return target;
  throw new HttpFailure(`it redirects to ${target.protocol}//${target.host}, which is not HTTPS`, { mayPass: false });
}

export function refusal(status: number, challenge?: string): HttpFailure {
  const mayPass = status === 408 || status === 429 || status >= 500;
  return new HttpFailure(`the server answered ${status} ${STATUS_CODES[status] ?? ""}`.trim(), {
    status,
    mayPass,
    challenge,
  });
}
