import protobuf from "protobufjs";
import type { Channels, Endpoint } from "../engine/channels.ts";
import { KubekeelError } from "../errors.ts";

/** The few messages of etcd's `rpc.proto` that kubekeel uses, with only the fields that it reads. */
const { root } = protobuf.parse(`
  syntax = "proto3";
  message Header { uint64 clusterId = 1; uint64 memberId = 2; int64 revision = 3; }
  message Member {
    uint64 id = 1; string name = 2; repeated string peerUrls = 3; repeated string clientUrls = 4; bool isLearner = 5;
  }
  message Alarm { uint64 memberId = 1; int32 alarm = 2; }

  message StatusRequest {}
  message StatusResponse {
    Header header = 1; string version = 2; int64 dbSize = 3; uint64 leader = 4; uint64 raftIndex = 5;
    uint64 raftAppliedIndex = 7; repeated string errors = 8; int64 dbSizeInUse = 9; bool isLearner = 10;
  }
  message MemberListRequest {}
  message MemberListResponse { repeated Member members = 2; }
  message MemberAddRequest { repeated string peerUrls = 1; bool isLearner = 2; }
  message MemberAddResponse {}
  message MemberPromoteRequest { uint64 id = 1; }
  message MemberPromoteResponse {}
  message MemberRemoveRequest { uint64 id = 1; }
  message MemberRemoveResponse {}
  message MemberUpdateRequest { uint64 id = 1; repeated string peerUrls = 2; }
  message MemberUpdateResponse {}
  message AlarmRequest { int32 action = 1; uint64 memberId = 2; int32 alarm = 3; }
  message AlarmResponse { repeated Alarm alarms = 2; }
  message DefragmentRequest {}
  message DefragmentResponse {}
  message HashKVRequest { int64 revision = 1; }
  message HashKVResponse { uint32 hash = 2; int64 compactRevision = 3; }
  message CompactRequest { int64 revision = 1; bool physical = 2; }
  message CompactResponse {}
  message MoveLeaderRequest { uint64 targetId = 1; }
  message MoveLeaderResponse {}
  message RangeRequest { bytes key = 1; bool countOnly = 9; }
  message RangeResponse {}
`);

/** 64-bit numbers are decimal strings: IDs use every bit. */
interface Calls {
  "Maintenance/Status": { request: object; response: StatusResponse };
  "Maintenance/MoveLeader": { request: { targetId: string }; response: object };
  "Maintenance/Alarm": { request: { action: number } & Partial<Alarm>; response: { alarms: readonly Alarm[] } };
  "Maintenance/Defragment": { request: object; response: object };
  "Maintenance/HashKV": { request: { revision: string }; response: { hash: number; compactRevision: string } };
  "Cluster/MemberAdd": { request: { peerUrls: readonly string[]; isLearner: boolean }; response: object };
  "Cluster/MemberPromote": { request: { id: string }; response: object };
  "Cluster/MemberRemove": { request: { id: string }; response: object };
  "Cluster/MemberUpdate": { request: { id: string; peerUrls: readonly string[] }; response: object };
  "KV/Compact": { request: { revision: string; physical: boolean }; response: object };
  "Cluster/MemberList": { request: object; response: { members: readonly ListedMember[] } };
  "KV/Range": { request: { key: Uint8Array; countOnly: boolean }; response: object };
}

export interface Alarm {
  readonly memberId: string;
  readonly alarm: number;
}

export interface StatusResponse {
  readonly header: { readonly clusterId: string; readonly memberId: string; readonly revision: string };
  readonly version: string;
  readonly dbSize: string;
  readonly dbSizeInUse: string;
  /** "0" while there is none. */
  readonly leader: string;
  readonly raftIndex: string;
  readonly raftAppliedIndex: string;
  readonly errors: readonly string[];
  readonly isLearner: boolean;
}

export interface ListedMember {
  readonly id: string;
  /** Empty for a member that was added and has never started. */
  readonly name: string;
  readonly peerUrls: readonly string[];
  readonly clientUrls: readonly string[];
  readonly isLearner: boolean;
}

export const frameHeaderBytes = 5;

export function grpcHeaders(method: string): Readonly<Record<string, string>> {
  return { ":method": "POST", ":path": `/etcdserverpb.${method}`, "content-type": "application/grpc", te: "trailers" };
}

/** One unary gRPC call to one member. */
export async function callEtcd<M extends keyof Calls>(
  channels: Channels,
  endpoint: Endpoint,
  method: M,
  request: Calls[M]["request"],
  timeoutMs = 5_000,
): Promise<Calls[M]["response"]> {
  const failure = (cause: string): KubekeelError =>
    new KubekeelError({ code: "etcd-request-failed", host: endpoint.host, cause, fix: "see `kubekeel status`" });
  const name = method.replace(/.*\//, "");
  const requestType = root.lookupType(`${name}Request`);
  const message = requestType.encode(requestType.fromObject(request)).finish();
  const frame = Buffer.concat([Buffer.alloc(frameHeaderBytes), message]);
  frame.writeUInt32BE(message.length, 1);

  const answer = await channels.to(endpoint).request(grpcHeaders(method), frame, timeoutMs);
  if ("silence" in answer) throw failure(answer.silence);
  if (answer.headers["grpc-status"] !== "0") {
    throw failure(decodeURIComponent(String(answer.headers["grpc-message"] ?? `HTTP ${answer.headers[":status"]}`)));
  }
  const responseType = root.lookupType(`${name}Response`);
  const response = responseType.decode(answer.body.subarray(frameHeaderBytes));
  return responseType.toObject(response, { longs: String, defaults: true }) as Calls[M]["response"];
}

/** As etcd's logs and tools print IDs. */
export function hexId(id: string): string {
  return BigInt(id).toString(16);
}
