import { expect, test, vi } from "vitest";
import { KubekeelError } from "../../../src/errors.ts";
import { callEtcd } from "../../../src/etcd/client.ts";
import { probeMember } from "../../../src/etcd/health.ts";

vi.mock("../../../src/etcd/client.ts", () => ({ callEtcd: vi.fn() }));

/** A member whose first reads fail so. */
function answering(...failures: string[]) {
  vi.mocked(callEtcd).mockImplementation(async (_channels, _endpoint, method) => {
    const cause = method === "KV/Range" && failures.shift();
    if (cause) throw new KubekeelError({ code: "etcd-request-failed", cause, fix: "" });
    return { leader: "1", errors: [], members: [] };
  });
  return probeMember({}, {});
}

test("a read that an election ends is made again, once", async () => {
  const changed = "etcdserver: leader changed";
  expect((await answering(changed)).fault).toBeUndefined();
  expect((await answering(changed, changed)).fault).toBe(changed);
  expect((await answering("etcdserver: request timed out")).fault).toBe("etcdserver: request timed out");
});
