import { once } from "node:events";
import http2, { type ClientHttp2Session, type IncomingHttpHeaders, type OutgoingHttpHeaders } from "node:http2";
import { text } from "node:stream/consumers";
import tls from "node:tls";
import { problemsOf } from "../errors.ts";
import type { Connection } from "../ssh/types.ts";

export interface TlsEndpoint {
  /** As the host itself dials it. The server's certificate must name it. */
  readonly address: string;
  readonly port: number;
  readonly dialSeconds?: number;
  /** Absent for a server that has no TLS. */
  readonly credentials?: () => Promise<{ readonly ca: string; readonly cert: string; readonly key: string }>;
}

export interface Answer {
  /** Trailers included. */
  readonly headers: IncomingHttpHeaders;
  readonly body: Buffer;
}

/** HTTP/2's own window would let only 64 kB through in each round trip. */
const streamWindowBytes = 4 << 20;

/** HTTP/2 with verified, mutual TLS, through the host's SSH connection. It reconnects after a server's restart. */
export class TlsChannel {
  readonly #connection: Connection;
  readonly #endpoint: TlsEndpoint;
  #session: Promise<ClientHttp2Session> | undefined;

  constructor(connection: Connection, endpoint: TlsEndpoint) {
    this.#connection = connection;
    this.#endpoint = endpoint;
  }

  /** A server that is down or untrusted is a finding, which `silence` describes. Only the loss of SSH itself rejects. */
  async request(
    headers: OutgoingHttpHeaders,
    body: Uint8Array | string,
    timeoutMs: number,
  ): Promise<Answer | { readonly silence: string }> {
    const pending = this.#session ?? this.#connect();
    this.#session = pending;
    try {
      return await exchange(await pending, headers, body, timeoutMs);
    } catch (error) {
      if (this.#session === pending) this.close();
      const [{ code, cause }] = problemsOf(error);
      if (code === "connection-lost" || code === "cancelled") throw error;
      return { silence: cause };
    }
  }

  /** One GET in HTTP/1, without TLS, on a connection of its own. Empty if there is no answer. */
  async getPlainly(path: string, timeoutMs: number): Promise<string> {
    const { address, port, dialSeconds } = this.#endpoint;
    try {
      const socket = await this.#connection.tunnel(address, port, { timeoutMs, dialSeconds });
      const timer = setTimeout(() => socket.destroy(), timeoutMs);
      socket.write(`GET ${path} HTTP/1.0\r\n\r\n`);
      return await text(socket).finally(() => clearTimeout(timer));
    } catch {
      return "";
    }
  }

  /** The body of an answer that is too large to hold. It ends early if the server fails, so it needs a checksum. */
  async *stream(headers: OutgoingHttpHeaders, body: Uint8Array, idleMs: number): AsyncGenerator<Buffer> {
    this.#session ??= this.#connect();
    const session = await this.#session;
    if (session.connecting) await once(session, "connect");
    session.settings({ initialWindowSize: streamWindowBytes });
    session.setLocalWindowSize(streamWindowBytes);
    const stream = session.request(headers, { endStream: false });
    stream.setTimeout(idleMs, () => stream.destroy(new Error(`no answer in ${idleMs / 1000} s`)));
    yield* stream.end(body);
  }

  close(): void {
    this.#session?.then((session) => session.destroy()).catch(() => undefined);
    this.#session = undefined;
  }

  async #connect(): Promise<ClientHttp2Session> {
    const { address, port, dialSeconds, credentials } = this.#endpoint;
    const secrets = await credentials?.();
    const socket = await this.#connection.tunnel(address, port, { timeoutMs: 10_000, dialSeconds });
    const line = secrets ? tls.connect({ socket, host: address, ALPNProtocols: ["h2"], ...secrets }) : socket;
    const session = http2.connect(`${secrets ? "https" : "http"}://${address}:${port}`, {
      createConnection: () => line,
    });
    const own = this.#session;
    const forget = (): void => {
      if (this.#session === own) this.#session = undefined;
    };
    // Requests in flight report the error; the next one connects afresh.
    session
      .on("error", forget)
      .on("goaway", forget)
      .on("close", () => {
        forget();
        socket.destroy();
      });
    return session;
  }
}

function exchange(
  session: ClientHttp2Session,
  requestHeaders: OutgoingHttpHeaders,
  body: Uint8Array | string,
  timeoutMs: number,
): Promise<Answer> {
  return new Promise((resolve, reject) => {
    const stream = session.request(requestHeaders, { endStream: false });
    const timer = setTimeout(() => reject(new Error(`no answer in ${timeoutMs / 1000} s`)), timeoutMs);
    const headers: IncomingHttpHeaders = {};
    const chunks: Buffer[] = [];
    stream
      .on("response", (more) => Object.assign(headers, more))
      .on("trailers", (more) => Object.assign(headers, more))
      .on("data", (chunk: Buffer) => chunks.push(chunk))
      .on("error", (error) => reject(error.cause ?? error))
      .on("close", () => {
        clearTimeout(timer);
        const whole = headers[":status"] !== undefined && stream.rstCode === http2.constants.NGHTTP2_NO_ERROR;
        if (whole) resolve({ headers, body: Buffer.concat(chunks) });
        else reject(new Error("the connection closed"));
      })
      .end(body);
  });
}
