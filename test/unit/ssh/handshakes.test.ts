import { expect, test, vi } from "vitest";
import { diagnose } from "../../../src/ssh/diagnose.ts";
import { Handshakes, handshakeError } from "../../../src/ssh/handshakes.ts";

vi.mock("node:timers/promises", () => ({ setTimeout: async () => {} }));

const login = { address: "a", sshArgs: [] };
const failure = (output) => handshakeError(diagnose("node", login, output));
const dropped = "kex_exchange_identification: Connection closed by remote host";
const { signal } = new AbortController();

test.each([
  ["ssh: Could not resolve hostname a: Name or service not known", "does not resolve", 1],
  ["ssh: connect to host a port 22: No route to host", "no route", 1],
  ["Unable to negotiate with a port 22: no matching cipher found.", "no algorithm in common", 1],
  ["Received disconnect from a port 22:2: Too many authentication failures", "before the right key", 1],
  [`stdio forwarding failed\n${dropped}`, "bastion cannot reach", 1],
  [`jump@b: Permission denied (publickey).\n${dropped}`, "was refused", 1],
  [dropped, "hung up", 6],
])("%j means %s, after %i tries", async (output, cause, tries) => {
  const handshake = vi.fn().mockRejectedValue(failure(output));
  await expect(new Handshakes().attempt(handshake, signal)).rejects.toThrow(cause);
  expect(handshake).toHaveBeenCalledTimes(tries);
});

test("300 hosts all get through a jump host that takes two handshakes at a time", async () => {
  const handshakes = new Handshakes();
  let atOnce = 0;
  const handshake = async () => {
    const admitted = atOnce < 2;
    if (admitted) atOnce += 1;
    await new Promise(setImmediate);
    if (!admitted) throw failure(dropped);
    atOnce -= 1;
    return "in";
  };
  const attempts = Array.from({ length: 300 }, () => handshakes.attempt(handshake, new AbortController().signal));
  expect(await Promise.all(attempts)).toEqual(Array(300).fill("in"));
});
