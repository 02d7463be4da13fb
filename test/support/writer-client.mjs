// Runs on the lab's network. Takes its settings as one line of input, ends with that input, and prints a line for each
// write that etcd acknowledged.
import { once } from "node:events";
import http2 from "node:http2";
import { createInterface } from "node:readline";
import { setTimeout as pause } from "node:timers/promises";

const input = createInterface({ input: process.stdin }).on("close", () => process.exit());
const { addresses, prefix, pauseMs, ...tls } = JSON.parse((await once(input, "line"))[0]);

/** A write that takes longer is sent again elsewhere. Only an acknowledged one counts, and each has a key of its own. */
const timeoutMs = 400;
const sessions = new Map();

function sessionTo(address) {
  const known = sessions.get(address);
  if (known && !known.closed && !known.destroyed) return known;
  const session = http2.connect(`${tls.ca ? "https" : "http"}://${address}:2379`, tls).on("error", () => undefined);
  // A handshake gets longer than a write, since the machine may be busy.
  setTimeout(() => session.connecting && session.destroy(), 5_000);
  sessions.set(address, session);
  return session;
}

function put(session, key) {
  const message = Buffer.from([0x0a, key.length, ...Buffer.from(key)]);
  const headers = {
    ":method": "POST",
    ":path": "/etcdserverpb.KV/Put",
    "content-type": "application/grpc",
    te: "trailers",
  };
  return new Promise((resolve) => {
    const stream = session.request(headers);
    const timer = setTimeout(() => {
      stream.close(http2.constants.NGHTTP2_CANCEL);
      resolve(false);
    }, timeoutMs);
    stream
      .on("trailers", (trailers) => resolve(trailers["grpc-status"] === "0"))
      .on("error", () => undefined)
      .on("close", () => {
        clearTimeout(timer);
        resolve(false);
      })
      .resume()
      .end(Buffer.from([0, 0, 0, 0, message.length, ...message]));
  });
}

for (let number = 0, turn = 0; ; number++) {
  const address = addresses[turn % addresses.length];
  const session = sessionTo(address);
  const key = `${prefix}${number}`;
  if (!session.connecting && (await put(session, key))) {
    console.log(JSON.stringify({ key, at: performance.now() }));
    await pause(pauseMs);
  } else {
    turn++;
    await pause(20);
  }
}
