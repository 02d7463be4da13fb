import { createHash } from "node:crypto";
import { AwsV4Signer } from "aws4fetch";
import { pauseOrGiveUp, refusal, retrying } from "../../artifacts/http.ts";
import { HttpFailure, type HttpOptions, Line, type Request, type Response } from "../../artifacts/line.ts";
import type { Account } from "./account.ts";
import { bucketUrl, encodeKey, encodeWord } from "./address.ts";
import { textOf } from "./xml.ts";

export interface Call {
  readonly method: Request["method"];
  /** Absent for the bucket itself. */
  readonly key?: string;
  readonly query?: Readonly<Record<string, string | undefined>>;
  readonly headers?: Request["headers"];
  readonly body?: Uint8Array;
  /** The root element of a good answer. S3 may report a failure with status 200. */
  readonly expects?: string;
}

const passingCodes = ["InternalError", "SlowDown", "ServiceUnavailable", "RequestTimeout"];
const longestAnswer = 16 << 20;

export class S3Refusal extends HttpFailure {
  /** S3's own word for it, such as `NoSuchBucket`. */
  readonly code: string;
  /** Where the bucket is, if the server tells. */
  readonly region: string | undefined;

  constructor({ status, headers }: Response, xml: string) {
    const code = textOf(xml, "Code")?.slice(0, 60) ?? "";
    const plain = refusal(status);
    const said = code && `${code}: ${textOf(xml, "Message")?.slice(0, 200) ?? status}`;
    const isCut = status === 200 && !code;
    const mayPass = plain.mayPass || isCut || passingCodes.includes(code);
    super(said || (isCut ? "the answer is not S3's, or is cut short" : plain.message), { status, mayPass });
    this.code = code;
    this.region = textOf(xml, "Region") ?? headers["x-amz-bucket-region"]?.toString();
  }
}

/** Signed requests, tried again after a fault that may pass. Redirects are not followed: a signature names its server. */
export class Bucket {
  readonly url: string;
  readonly #account: Account;
  readonly #options: HttpOptions;

  constructor(name: string, account: Account, options: HttpOptions) {
    this.url = bucketUrl(name, account);
    this.#account = account;
    this.#options = options;
  }

  call(
    call: Call,
    overrides: Partial<HttpOptions> = {},
  ): Promise<Pick<Response, "headers"> & { readonly xml: string }> {
    const options = { ...this.#options, ...overrides };
    return retrying(options, async () => {
      const line = new Line(options);
      try {
        const response = await this.#send(line, call);
        const xml = await readText(response);
        if (call.expects && !isWhole(xml, call.expects)) throw new S3Refusal(response, xml);
        return { headers: response.headers, xml };
      } catch (error) {
        throw line.failure(error);
      } finally {
        line.close();
      }
    });
  }

  /** A broken download goes on where it was, unless the object has changed. */
  async *download(key: string): AsyncGenerator<Uint8Array> {
    let [received, retries] = [0, 0];
    let etag: string | undefined;
    for (;;) {
      const line = new Line(this.#options);
      try {
        const headers = received > 0 ? { range: `bytes=${received}-`, ...(etag && { "if-match": etag }) } : undefined;
        const response = await this.#send(line, { method: "GET", key, headers });
        if (received > 0 && !response.headers["content-range"]?.toString().startsWith(`bytes ${received}-`)) {
          throw new HttpFailure("the download broke off, and the server cannot resume it", { mayPass: false });
        }
        etag ??= response.headers.etag?.toString();
        for await (const chunk of response.chunks) {
          [received, retries] = [received + chunk.length, 0];
          yield chunk;
        }
        return;
      } catch (error) {
        await pauseOrGiveUp(line.failure(error), retries++, this.#options);
      } finally {
        line.close();
      }
    }
  }

  async #send(line: Line, { method, key = "", query = {}, headers, body }: Call): Promise<Response> {
    const { accessKey: accessKeyId, secretKey: secretAccessKey, sessionToken, region } = this.#account;
    const pairs = Object.entries(query).flatMap(([name, value]) =>
      value === undefined ? [] : `${name}=${encodeWord(value)}`,
    );
    const digest = createHash("sha256")
      .update(body ?? "")
      .digest("hex");
    const signed = await new AwsV4Signer({
      method,
      url: `${this.url}${key && `/${encodeKey(key)}`}?${pairs.join("&")}`,
      headers: { ...headers, "x-amz-content-sha256": digest },
      ...{ service: "s3", region, accessKeyId, secretAccessKey, sessionToken },
    }).sign();
    const response = await line.request(signed.url, { method, headers: Object.fromEntries(signed.headers), body });
    if (response.status >= 300) throw new S3Refusal(response, await readText(response));
    return response;
  }
}

function isWhole(xml: string, root: string): boolean {
  return new RegExp(`</${root}>|<${root}[^<>]*/>`).test(xml);
}

async function readText({ chunks }: Response): Promise<string> {
  const parts: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of chunks) {
    size += chunk.length;
    if (size > longestAnswer) throw new HttpFailure("the answer is too long to be S3's", { mayPass: false });
    parts.push(chunk);
  }
  return Buffer.concat(parts).toString();
}
