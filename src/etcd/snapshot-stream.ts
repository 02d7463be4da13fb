import protobuf from "protobufjs";
import type { Channels, Endpoint } from "../engine/channels.ts";
import { KubekeelError, problemsOf } from "../errors.ts";
import { frameHeaderBytes, grpcHeaders } from "./client.ts";

/** The reader may be what stalls it, while an upload is retried. */
const idleMs = 300_000;
const checksumBytes = 32;

interface Part {
  readonly blob: Uint8Array;
  /** Of the database, which the checksum follows. */
  readonly remainingBytes: number | { toString(): string };
}

/** The member's snapshot, with the checksum that etcd appends, as `etcdctl snapshot save` would write it. */
export async function* streamSnapshot(channels: Channels, member: Endpoint): AsyncGenerator<Uint8Array> {
  yield* (await openSnapshot(channels, member)).chunks;
}

/** As `streamSnapshot`, for a reader that must know the size first. No chunk is overwritten by a later one. */
export async function openSnapshot(
  channels: Channels,
  member: Endpoint,
  signal?: AbortSignal,
): Promise<{ readonly size: number; readonly chunks: AsyncIterable<Uint8Array> }> {
  const parts = partsOf(channels, member, signal);
  const { value: first } = await parts.next();
  if (!first) throw noSnapshot(member, "it ended the call at once");
  async function* chunks({ blob }: Part): AsyncGenerator<Uint8Array> {
    yield blob;
    for await (const part of parts) yield part.blob;
  }
  return { size: first.blob.length + Number(String(first.remainingBytes)) + checksumBytes, chunks: chunks(first) };
}

async function* partsOf(channels: Channels, member: Endpoint, signal?: AbortSignal): AsyncGenerator<Part, undefined> {
  const response = protobuf
    .parse('syntax = "proto3"; message Response { uint64 remainingBytes = 2; bytes blob = 3; }')
    .root.lookupType("Response");
  const emptyRequest = Buffer.alloc(frameHeaderBytes);
  try {
    const body = channels.to(member).stream(grpcHeaders("Maintenance/Snapshot"), emptyRequest, idleMs);
    for await (const message of messagesIn(body)) {
      signal?.throwIfAborted();
      yield response.decode(message) as unknown as Part;
    }
  } catch (error) {
    signal?.throwIfAborted();
    const [{ code, cause }] = problemsOf(error);
    throw code === "connection-lost" || code === "cancelled" ? error : noSnapshot(member, cause);
  }
}

/** Only a message that spans chunks is copied, and that once. */
async function* messagesIn(body: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let pieces: Buffer[] = [];
  let isHeader = true;
  let lacking = frameHeaderBytes;
  for await (let chunk of body) {
    while (chunk.length >= lacking) {
      const last = chunk.subarray(0, lacking);
      const whole = pieces.length > 0 ? Buffer.concat([...pieces, last]) : last;
      chunk = chunk.subarray(lacking);
      pieces = [];
      if (!isHeader) yield whole;
      lacking = isHeader ? whole.readUInt32BE(1) : frameHeaderBytes;
      isHeader = !isHeader;
    }
    if (chunk.length > 0) pieces.push(chunk);
    lacking -= chunk.length;
  }
}

function noSnapshot({ host }: Endpoint, why: string): KubekeelError {
  const fix = "see `kubekeel status`, then run the command again";
  return new KubekeelError({ code: "snapshot-failed", host, cause: `etcd sent no whole snapshot: ${why}`, fix });
}
