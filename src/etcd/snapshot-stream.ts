import protobuf from "protobufjs";
import type { Channels, Endpoint } from "../engine/channels.ts";
import { KubekeelError, problemsOf } from "../errors.ts";
import { frameHeaderBytes, grpcHeaders } from "./client.ts";

const idleMs = 60_000;

/** The member's snapshot, with the checksum that etcd appends, as `etcdctl snapshot save` would write it. */
export async function* streamSnapshot(channels: Channels, member: Endpoint): AsyncGenerator<Uint8Array> {
  const response = protobuf
    .parse('syntax = "proto3"; message Response { bytes blob = 3; }')
    .root.lookupType("Response");
  const emptyRequest = Buffer.alloc(frameHeaderBytes);
  let pending = Buffer.alloc(0);
  try {
    for await (const chunk of channels.to(member).stream(grpcHeaders("Maintenance/Snapshot"), emptyRequest, idleMs)) {
      pending = Buffer.concat([pending, chunk]);
      while (pending.length >= frameHeaderBytes) {
        const end = frameHeaderBytes + pending.readUInt32BE(1);
        if (pending.length < end) break;
        yield response.toObject(response.decode(pending.subarray(frameHeaderBytes, end))).blob ?? new Uint8Array();
        pending = pending.subarray(end);
      }
    }
  } catch (error) {
    const [{ code, cause }] = problemsOf(error);
    if (code === "connection-lost" || code === "cancelled") throw error;
    const fix = "see `kubekeel status`, then run the command again";
    throw new KubekeelError({
      code: "snapshot-failed",
      host: member.host,
      cause: `etcd sent no snapshot: ${cause}`,
      fix,
    });
  }
}
