import { afterAll, beforeAll, expect, test } from "vitest";
import { apply } from "../../src/index.ts";
import { builtCommand, converged, inventoryOf, members, type Options, onEach, refusal } from "../support/cluster.ts";
import { startLab, type TestLab } from "../support/lab.ts";

let lab: TestLab;
let clients: string[];
let options: Options;

beforeAll(async () => {
  lab = await startLab({ hosts: 20 });
  clients = lab.hosts.slice(members.length).map(({ name }) => name);
  options = await inventoryOf(lab, { etcd: members, etcd_clients: clients });
});
afterAll(() => lab?.down());

function applyWithin(openFiles: number) {
  const command = [process.execPath, builtCommand, "apply", "-i", options.inventory, "--mirror", lab.mirror, "--yes"];
  return lab.run(["prlimit", `--nofile=${openFiles}`, ...command]);
}

test("a limit of open files that is too low is refused at once, and the one that it names is enough", async () => {
  const { status, stderr } = await applyWithin(256);
  expect({ status, stderr }).toEqual({ status: 1, stderr: expect.stringContaining("too-many-hosts") });
  expect(await onEach(lab, members, "ls /var/lib/kubekeel 2>/dev/null || true")).toEqual(["", "", ""]);

  const enough = await applyWithin(Number(/need (\d+) open files/.exec(stderr)[1]));
  expect(enough.status, enough.stderr).toBe(0);
  await converged(options);
});

test("hosts that hang, each at another point, time out alone", async () => {
  const [frozen, inFacts, inFiles, ...sound] = clients;
  const hanging = { [inFacts]: "uname", [inFiles]: "stat" };
  for (const [host, program] of Object.entries(hanging)) {
    await lab.exec(host, `install /dev/stdin /usr/local/sbin/${program}`, "#!/bin/sh\nexec sleep 1000\n");
  }
  await lab.exec(frozen, "kill -STOP $(systemctl show -p MainPID --value ssh)");
  await onEach(lab, sound, "rm /etc/ssl/etcd/ssl/node-*");

  const problems = await refusal(apply(options));
  expect(problems.map(({ code, host }) => [code, host]).sort()).toEqual(
    [frozen, inFacts, inFiles].map((host) => ["host-unreachable", host]),
  );
  expect(await onEach(lab, sound, "ls /etc/ssl/etcd/ssl/node-* | wc -l")).toEqual(sound.map(() => "2"));
});
