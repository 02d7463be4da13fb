import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, beforeEach, expect, onTestFinished, test } from "vitest";
import { reset } from "../../src/index.ts";
import { applied, builtCommand, changed, converged, inventoryOf, type Options, onEach } from "../support/cluster.ts";
import { startLab, type TestLab } from "../support/lab.ts";
import { serveUpstream } from "../support/upstream-server.ts";

const hosts = ["node1", "node2", "node3", "node4", "node5"];
let lab: TestLab;
let options: Options;
let releaseBytes: number;

beforeAll(async () => {
  lab = await startLab({ hosts: hosts.length });
  options = await inventoryOf(lab, { etcd: hosts });
  const folder = join(lab.mirror, `github.com/etcd-io/etcd/releases/download/v${lab.settings.etcd_version}`);
  releaseBytes = statSync(
    join(
      folder,
      readdirSync(folder).find((name) => name.endsWith(".tar.gz")),
    ),
  ).size;
});
beforeEach(() => reset(options).then(() => undefined));
afterAll(() => lab?.down());

/** Builds the cluster, and tells how many copies of the release have gone over SSH. */
async function build(run: Options) {
  const before = await lab.bytesSent();
  const { events } = await applied(run);
  const copies = Math.floor(((await lab.bytesSent()) - before) / releaseBytes);
  expect(await onEach(lab, hosts, "ls /var/lib/kubekeel | grep depot || true")).toEqual(hosts.map(() => ""));
  return { copies, warnings: events.flatMap((event) => (event.type === "warning" ? event.problem.cause : [])) };
}

async function wrapCurl(script: string): Promise<void> {
  const path = "/usr/local/sbin/curl";
  await Promise.all(hosts.map((host) => lab.exec(host, `install /dev/stdin ${path}`, `#!/bin/sh\n${script}\n`)));
  onTestFinished(() => onEach(lab, hosts, `rm ${path}`).then(() => undefined));
}

test("a release crosses the operator's link once, or once for each host if relays are off", async () => {
  expect(await build(options)).toEqual({ copies: 1, warnings: [] });
  await converged(options);
  await reset(options);
  expect(await build(changed(options, { kubekeel_relay_port: 0 }))).toEqual({ copies: 5, warnings: [] });
});

test("behind a firewall each host is sent its file, with a warning", async () => {
  for (const host of hosts) {
    const rule = `table inet test { chain input { type filter hook input priority 0; iif eth0 tcp dport 10280 drop; }; }\n`;
    await lab.exec(host, "nft -f -", rule);
    onTestFinished(() => lab.exec(host, "nft delete table inet test").then(() => undefined));
  }
  expect(await build(options)).toEqual({ copies: 5, warnings: [expect.stringContaining("cannot fetch from")] });
});

test("what is altered on its way from a peer is not installed", async () => {
  await wrapCurl('/usr/bin/curl "$@" | tr a b');
  expect(await build(options)).toEqual({ copies: 5, warnings: [expect.stringContaining("cannot fetch from")] });
  await converged(options);
});

test("a host fetches from a download site that it can reach, unless download_localhost says not to", async () => {
  const site = await serveUpstream(lab, "gateway");
  onTestFinished(site.stop);
  // The site shares the gateway's address, so its bytes cannot be told from SSH's. Each host's curl keeps a log instead.
  await wrapCurl('echo "$@" >>/run/fetched; exec /usr/bin/curl "$@"');

  const fetchesWith = async (variable: string) => {
    const flags = ["-i", options.inventory, "--mirror", site.url, "-e", variable, "--yes"];
    const { status, stderr } = await lab.run([
      "env",
      `XDG_CACHE_HOME=${options.cacheDir}`,
      process.execPath,
      builtCommand,
      "apply",
      ...flags,
    ]);
    expect(status, stderr).toBe(0);
    const lines = (await onEach(lab, hosts, "cat /run/fetched 2>/dev/null || true; rm -f /run/fetched")).filter(
      Boolean,
    );
    return { ofSite: lines.filter((line) => line.includes(site.url)).length, all: lines.length };
  };
  expect(await fetchesWith("download_localhost=false")).toEqual({ ofSite: 1, all: 5 });
  await reset(options);
  expect(await fetchesWith("download_localhost=true")).toEqual({ ofSite: 0, all: 4 });
});
