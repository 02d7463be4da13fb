// `slow-link.mjs PORT=MILLISECONDS...` relays each port to sshd, and adds that much to every round trip.
// The lab's kernel has no netem. This delays TCP's handshake too, but knows neither slow start nor loss.
import { once } from "node:events";
import { connect, createServer } from "node:net";

function forward(from, to, delayMs) {
  const later = (act) => (delayMs > 0 ? setTimeout(act, delayMs) : act());
  from.on("data", (chunk) => later(() => to.write(chunk)));
  from.on("close", () => later(() => to.end()));
  from.on("error", () => {});
}

for (const [port, roundTripMs] of process.argv.slice(2).map((word) => word.split("=").map(Number))) {
  const server = createServer({ noDelay: true }, (client) => {
    client.on("error", () => {});
    setTimeout(() => {
      const sshd = connect({ port: 22, host: "127.0.0.1", noDelay: true });
      forward(client, sshd, roundTripMs / 2);
      forward(sshd, client, roundTripMs / 2);
    }, roundTripMs);
  });
  await once(server.listen(port), "listening");
}
console.log("listening");
process.stdin.on("end", () => process.exit()).resume();
