import { expect, test } from "vitest";
import { likePeer } from "../../../src/cluster/departed.ts";

const peer = {
  name: "a",
  address: "192.0.2.1",
  local: false,
  become: true,
  sshArgs: ["-o", "StrictHostKeyChecking=no"],
};
const gone = { name: "b", address: "192.0.2.2" };

test("a host that left is dialled by address or by name, as its peers are", () => {
  expect(likePeer(peer, gone)).toEqual({ ...peer, ...gone });
  expect(likePeer({ ...peer, address: "a" }, gone).address).toBe("b");
});

test.each(["password", "becomePassword"])("with a %s, its host key must be known", (secret) => {
  // ssh keeps the first value of an option.
  expect(likePeer({ ...peer, [secret]: "hunter22" }, gone).sshArgs[1]).toBe("StrictHostKeyChecking=yes");
});
