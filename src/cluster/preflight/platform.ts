import { architectures } from "../../engine/program-review.ts";
import { listHosts } from "../../errors.ts";
import type { HostFacts } from "../../host/facts.ts";
import { tally } from "../../pki/election.ts";
import type { Role } from "../../spec/cluster.ts";
import type { Finding } from "./finding.ts";

/** etcd complains past the first; past the second, certificates and tokens start to fail. */
const skewWarningMs = 1_000;
const skewRefusalMs = 5 * 60_000;

type Named = readonly [host: string, facts: HostFacts];

/** What can be judged from the facts alone, so that it is reported even when other hosts do not answer. */
export function checkPlatforms(
  facts: ReadonlyMap<string, HostFacts>,
  hosts: readonly { readonly name: string; readonly roles: readonly Role[] }[],
): readonly Finding[] {
  // A host that only gets a client certificate can be anything.
  const working = new Set(hosts.filter(({ roles }) => roles.length > 0).map(({ name }) => name));
  const checked = [...facts].filter(([name]) => working.has(name));
  return [...checked.flatMap(checkPlatform), ...checkMachineIds(checked), ...checkClocks(checked)];
}

function checkPlatform([host, { os, machine, hasSystemd, commands }]: Named): readonly Finding[] {
  const rows: readonly [failed: boolean, cause: string, fix: string][] = [
    [os.family === "other", `it runs ${os.id} ${os.version}`, "use Debian, Ubuntu or a system of the RHEL family"],
    [!(machine in architectures), `its architecture is ${machine}`, "use amd64 or arm64"],
    [!hasSystemd, "it was not booted with systemd", "use a host that is"],
    [!commands.has("ip"), "it has no `ip` command to tell its addresses", "install iproute2"],
  ];
  return rows.filter(([failed]) => failed).map(([, cause, fix]) => ({ code: "host-unsupported", host, cause, fix }));
}

function checkMachineIds(hosts: readonly Named[]): readonly Finding[] {
  return tally(hosts.map(([host, { machineId }]) => ({ host, value: machineId })))
    .filter(({ value, hosts: twins }) => value !== "" && twins.length > 1)
    .map(({ hosts: twins }) => ({
      code: "host-duplicate",
      cause: `${listHosts(twins)} have the same /etc/machine-id: they are one machine, or clones`,
      fix: "list each machine once; on a clone, empty that file and reboot",
    }));
}

/** Only skew that no slow round trip can explain is reported. */
function checkClocks(hosts: readonly Named[]): readonly Finding[] {
  const ranges = hosts.map(([, { clockAheadMs }]) => clockAheadMs);
  const median = ranges.toSorted((a, b) => a.least + a.most - b.least - b.most)[Math.floor(ranges.length / 2)];
  return hosts.flatMap(([host, { clockAheadMs: own }]): readonly Finding[] => {
    const distance = (other: typeof own): number => Math.max(own.least - other.most, other.least - own.most);
    const [fromHere, fromPeers] = [distance({ least: 0, most: 0 }), distance(median ?? own)];
    const finding = (skewMs: number, from: string): Finding => ({
      code: "clock-skew",
      host,
      cause: `its clock is ${Math.floor(skewMs / 1000)} s or more from ${from}`,
      fix: "have both synchronise their time, with chrony or systemd-timesyncd",
    });
    if (fromHere > skewRefusalMs) return [finding(fromHere, "this machine's, which issues the certificates")];
    return fromPeers > skewWarningMs ? [{ ...finding(fromPeers, "the other hosts'"), onlyWarns: true }] : [];
  });
}
