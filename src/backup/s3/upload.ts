import { createHash } from "node:crypto";
import { HttpFailure } from "../../artifacts/line.ts";
import { type Bucket, S3Refusal } from "./bucket.ts";
import { escapeText, textOf } from "./xml.ts";

/** S3 takes 10,000 parts, so this allows for 80 GB. */
const partBytes = 8 << 20;
const partsInFlight = 3;

/** Always in parts: the size is not known ahead, and nothing shows under the key until the last call. */
export async function upload(bucket: Bucket, key: string, chunks: AsyncIterable<Uint8Array>): Promise<void> {
  const expects = "InitiateMultipartUploadResult";
  const body = new Uint8Array();
  const { xml } = await bucket.call({ method: "POST", key, query: { uploads: "" }, body, expects });
  const uploadId = textOf(xml, "UploadId") ?? "";
  try {
    await complete(bucket, key, uploadId, await sendParts(bucket, key, uploadId, chunks));
  } catch (error) {
    // Also once the run is cancelled. If it fails, a later sweep does it.
    const briefly = { signal: undefined, patience: { silenceMs: 5_000, pausesMs: [] } };
    await bucket.call({ method: "DELETE", key, query: { uploadId } }, briefly).catch(() => {});
    throw error;
  }
}

interface Part {
  readonly etag: string;
  readonly size: number;
}

async function sendParts(
  bucket: Bucket,
  key: string,
  uploadId: string,
  chunks: AsyncIterable<Uint8Array>,
): Promise<readonly Part[]> {
  const parts: Promise<Part>[] = [];
  const send = async (body: Uint8Array, partNumber: string): Promise<Part> => {
    // A bucket with Object Lock takes no part without it.
    const sum = { "content-md5": createHash("md5").update(body).digest("base64") };
    const { headers } = await bucket.call({ method: "PUT", key, query: { partNumber, uploadId }, headers: sum, body });
    if (!headers.etag) throw new HttpFailure("the server gave no ETag for a part", { mayPass: false });
    return { etag: headers.etag.toString(), size: body.length };
  };
  try {
    for await (const body of inParts(chunks, partsInFlight + 1)) {
      const part = send(body, String(parts.length + 1));
      part.catch(() => {});
      parts.push(part);
      // Its buffer is the next to be filled.
      await parts.at(-1 - partsInFlight);
    }
    return await Promise.all(parts);
  } finally {
    // A part that arrives after the upload was aborted may stay, unlisted and billed.
    await Promise.allSettled(parts);
  }
}

/** Takes its buffers in turn. There is always one part, be it empty. */
async function* inParts(chunks: AsyncIterable<Uint8Array>, bufferCount: number): AsyncGenerator<Uint8Array> {
  const buffers = Array.from({ length: bufferCount - 1 }, () => Buffer.allocUnsafe(partBytes));
  let buffer = Buffer.allocUnsafe(partBytes);
  let filled = 0;
  for await (let chunk of chunks) {
    while (filled + chunk.length > partBytes) {
      buffer.set(chunk.subarray(0, partBytes - filled), filled);
      chunk = chunk.subarray(partBytes - filled);
      yield buffer;
      buffers.push(buffer);
      [buffer, filled] = [buffers.shift() ?? buffer, 0];
    }
    buffer.set(chunk, filled);
    filled += chunk.length;
  }
  yield buffer.subarray(0, filled);
}

async function complete(bucket: Bucket, key: string, uploadId: string, parts: readonly Part[]): Promise<void> {
  const listed = parts.map(
    ({ etag }, index) => `<Part><PartNumber>${index + 1}</PartNumber><ETag>${escapeText(etag)}</ETag></Part>`,
  );
  const body = Buffer.from(`<CompleteMultipartUpload>${listed.join("")}</CompleteMultipartUpload>`);
  try {
    await bucket.call({ method: "POST", key, query: { uploadId }, body, expects: "CompleteMultipartUploadResult" });
  } catch (error) {
    // An earlier attempt, whose answer was lost, may have completed it.
    if (!(error instanceof S3Refusal && error.code === "NoSuchUpload")) throw error;
    const found = await bucket.call({ method: "HEAD", key }).catch(() => undefined);
    if (Number(found?.headers["content-length"]) !== parts.reduce((sum, { size }) => sum + size, 0)) throw error;
  }
}
