// Apart from the product's client, so that a mistake in one does not hide itself in the other.
import { type ClientHttp2Session, connect, type IncomingHttpHeaders } from "node:http2";
import protobuf from "protobufjs";
import type { ApiObject, Credentials } from "./https.ts";

const { root } = protobuf.parse(`
  syntax = "proto3";
  message Empty {}
  message Header { uint64 memberId = 2; }
  message Status { Header header = 1; uint64 leader = 4; bool isLearner = 10; }
  message Member {
    uint64 ID = 1; string name = 2; repeated string peerURLs = 3; repeated string clientURLs = 4; bool isLearner = 5;
  }
  message Members { repeated Member members = 2; }
  message NewMember { repeated string peerURLs = 1; bool isLearner = 2; }
  message MemberId { uint64 ID = 1; }
  message Range { bytes key = 1; bytes rangeEnd = 2; }
  message Pair { bytes key = 1; bytes value = 5; }
  message Pairs { repeated Pair pairs = 2; }
  message Put { bytes key = 1; bytes value = 2; }
  message Compare { int32 target = 2; bytes key = 3; oneof wanted { int64 createRevision = 5; } }
  message Operation { Put put = 2; }
  message Transaction { repeated Compare compare = 1; repeated Operation success = 2; }
`);

const methods = {
  "Maintenance/Status": ["Empty", "Status"],
  "Cluster/MemberList": ["Empty", "Members"],
  "Cluster/MemberAdd": ["NewMember", "Empty"],
  "Cluster/MemberPromote": ["MemberId", "Empty"],
  "Cluster/MemberRemove": ["MemberId", "Empty"],
  "KV/Range": ["Range", "Pairs"],
  "KV/Put": ["Put", "Empty"],
  "KV/DeleteRange": ["Range", "Empty"],
  "KV/Txn": ["Transaction", "Empty"],
} as const;

export interface Member {
  /** In decimal. */
  readonly ID: string;
  readonly name: string;
  readonly peerURLs: readonly string[];
  readonly clientURLs: readonly string[];
  readonly isLearner: boolean;
}

/** Talks to one of the endpoints, and turns to the next when that cannot be reached. */
export class Etcd {
  readonly #endpoints: readonly string[];
  readonly #credentials: Credentials;
  #connections = 0;
  #session: ClientHttp2Session | undefined;

  constructor(endpoints: readonly string[], credentials: Credentials = {}) {
    this.#endpoints = endpoints;
    this.#credentials = credentials;
  }

  async members(): Promise<Member[]> {
    return (await this.call("Cluster/MemberList")).members;
  }

  /** The keys that begin with `folder/`. */
  async list(folder: string): Promise<{ key: Buffer; value: Buffer }[]> {
    return (await this.call("KV/Range", { key: Buffer.from(`${folder}/`), rangeEnd: Buffer.from(`${folder}0`) })).pairs;
  }

  /** Does nothing if the key exists. */
  async create(key: Buffer, value: Buffer): Promise<void> {
    const isAbsent = { target: 1, key, createRevision: 0 };
    await this.call("KV/Txn", { compare: [isAbsent], success: [{ put: { key, value } }] });
  }

  async call(method: keyof typeof methods, request: object = {}): Promise<ApiObject> {
    const [requestType, responseType] = [root.lookupType(methods[method][0]), root.lookupType(methods[method][1])];
    const message = requestType.encode(requestType.fromObject(request)).finish();
    const frame = Buffer.concat([Buffer.alloc(5), message]);
    frame.writeUInt32BE(message.length, 1);
    const { headers, body } = await this.#exchange(`/etcdserverpb.${method}`, frame);
    if (headers["grpc-status"] !== "0") throw new Error(decodeURIComponent(String(headers["grpc-message"])));
    return responseType.toObject(responseType.decode(body.subarray(5)), { longs: String, defaults: true });
  }

  #exchange(path: string, frame: Buffer): Promise<{ headers: IncomingHttpHeaders; body: Buffer }> {
    if (!this.#session || this.#session.destroyed || this.#session.closed) {
      const endpoint = this.#endpoints[this.#connections++ % this.#endpoints.length] ?? "";
      this.#session = connect(endpoint, this.#credentials).on("error", () => {});
    }
    const session = this.#session;
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => session.destroy(new Error("context deadline exceeded")), 10_000);
      const headers: IncomingHttpHeaders = {};
      const chunks: Buffer[] = [];
      session
        .request({ ":method": "POST", ":path": path, "content-type": "application/grpc", te: "trailers" })
        .on("response", (more) => Object.assign(headers, more))
        .on("trailers", (more) => Object.assign(headers, more))
        .on("data", (chunk: Buffer) => chunks.push(chunk))
        .on("error", (error) => reject(error.cause ?? error))
        .on("close", () => {
          clearTimeout(timer);
          if ("grpc-status" in headers) resolve({ headers, body: Buffer.concat(chunks) });
          else reject(new Error("the connection to etcd closed"));
        })
        .end(frame);
    });
  }
}
