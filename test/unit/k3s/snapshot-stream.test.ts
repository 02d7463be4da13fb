import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createSecureServer } from "node:http2";
import { connect } from "node:net";
import protobuf from "protobufjs";
import { expect, onTestFinished, test } from "vitest";
import { Channels } from "../../../src/engine/channels.ts";
import { streamSnapshot } from "../../../src/etcd/snapshot-stream.ts";
import { Keyring } from "../../../src/pki/keyring.ts";
import { makeAuthority, makeLeaf } from "../pki/support.ts";

/** etcd's `SnapshotResponse`, with its `remaining_bytes` and `blob`, in gRPC's frame. */
function frame(blob) {
  const message = protobuf.Writer.create().uint32(16).uint64(1).uint32(26).bytes(blob).finish();
  const header = Buffer.alloc(5);
  header.writeUInt32BE(message.length, 1);
  return Buffer.concat([header, message]);
}

async function snapshotFrom(respond) {
  const authority = await makeAuthority();
  const identity = await makeLeaf(authority, { names: ["127.0.0.1"] });
  const server = createSecureServer({ cert: identity.certificate, key: identity.key }).listen(0, "127.0.0.1");
  server.on("stream", (stream) => {
    stream.on("error", () => undefined).respond({ ":status": 200 });
    respond(stream.resume());
  });
  await once(server, "listening");
  const channels = new Channels(() => ({ tunnel: async (address, port) => connect(port, address) }), new Keyring());
  onTestFinished(() => {
    channels.close();
    server.close();
  });

  const member = {
    host: "a",
    address: "127.0.0.1",
    port: server.address().port,
    authority: authority.certificate,
    identity,
  };
  const chunks = [];
  for await (const chunk of streamSnapshot(channels, member)) chunks.push(chunk);
  return Buffer.concat(chunks);
}

test("a snapshot larger than HTTP/2's window arrives whole, however its messages are cut", async () => {
  const blobs = [...Array.from({ length: 200 }, () => randomBytes(32 * 1024)), randomBytes(32)];
  const snapshot = await snapshotFrom((stream) => stream.end(Buffer.concat(blobs.map(frame))));
  expect(snapshot.equals(Buffer.concat(blobs))).toBe(true);
});

test("a member that fails half-way is a failed snapshot", async () => {
  const failing = snapshotFrom((stream) =>
    stream.write(frame(randomBytes(100)), () => stream.destroy(new Error("crash"))),
  );
  await expect(failing).rejects.toMatchObject({ code: "snapshot-failed" });
});
