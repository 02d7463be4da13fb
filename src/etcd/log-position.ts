import protobuf from "protobufjs";
import { KubekeelError } from "../errors.ts";
import type { MemberLayout } from "../host/record.ts";
import { commandFailure } from "../host/script.ts";
import { sh } from "../ssh/quote.ts";
import type { Connection, RunOptions } from "../ssh/types.ts";
import { logDir } from "./layout.ts";

/** How far a member has come, by its log. 64-bit IDs are decimal strings. */
export interface LogPosition {
  readonly clusterId: string;
  readonly term: number;
  /** The last entry that it knows to be committed. */
  readonly index: number;
}

const { root } = protobuf.parse(`
  syntax = "proto3";
  message Record { int32 type = 1; bytes data = 3; }
  message Metadata { uint64 clusterId = 2; }
  message State { uint64 term = 1; uint64 commit = 3; }
`);
const recordTypes = { metadata: 1, state: 3 };
const frameBytes = 8;

/** A member that starts without a quorum answers no client, and a stopped one cannot. Its log tells all the same. */
export async function readLogPosition(
  connection: Connection,
  member: MemberLayout,
  { signal }: RunOptions,
): Promise<LogPosition | undefined> {
  const script = sh`files=(${logDir(member)}/*.wal); exec cat -- "\${files[-1]}"`;
  const { stream, ended } = await connection.open(script, { signal });
  const position = await parseLog(stream);
  const outcome = position ? undefined : await ended;
  if (outcome?.status) throw new KubekeelError(commandFailure(connection.host, "read etcd's log", outcome));
  return position;
}

/** Each file of the log begins with the member's identity and state. It is read up to its unused or torn end. */
export async function parseLog(chunks: AsyncIterable<Uint8Array>): Promise<LogPosition | undefined> {
  const decode = (type: string, bytes: Uint8Array) =>
    root.lookupType(type).toObject(root.lookupType(type).decode(bytes), { longs: String, defaults: true });
  let clusterId: string | undefined;
  let position: LogPosition | undefined;
  for await (const frame of framesOf(chunks)) {
    try {
      const { type, data } = decode("Record", frame);
      if (type === recordTypes.metadata) clusterId = decode("Metadata", data).clusterId;
      if (type !== recordTypes.state || !clusterId) continue;
      const { term, commit } = decode("State", data);
      if (Number(commit) >= (position?.index ?? 0)) position = { clusterId, term: Number(term), index: Number(commit) };
    } catch {
      break;
    }
  }
  return position;
}

/** Eight bytes give a record's length and, in the last of them, its padding. */
async function* framesOf(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Buffer> {
  let pending = Buffer.alloc(0);
  for await (const chunk of chunks) {
    pending = Buffer.concat([pending, chunk]);
    while (pending.length >= frameBytes) {
      const length = pending.readUInt32LE(0);
      if (length === 0) return;
      const end = frameBytes + length + (pending.readUInt8(frameBytes - 1) & 7);
      if (pending.length < end) break;
      yield pending.subarray(frameBytes, frameBytes + length);
      pending = pending.subarray(end);
    }
  }
}
