// What the tests see of a cluster. All of it is documented behaviour of k3s, so that it holds for the real one.
import { beforeEach } from "vitest";
import type { TestLab } from "../lab.ts";
import { dataDir } from "./lab.ts";

export interface NodeView {
  readonly uid: string;
  readonly version: string;
  readonly labels: Readonly<Record<string, string>>;
  readonly annotations: Readonly<Record<string, string>>;
  readonly taints: readonly { key: string; value?: string; effect: string }[];
  /** The status of each, by type. */
  readonly conditions: Readonly<Record<string, string>>;
}

const units = "k3s.service k3s-agent.service";

export function kubectl(lab: TestLab, server: string, args: string): Promise<string> {
  return lab.exec(server, `k3s kubectl --request-timeout=30s ${args}`);
}

export async function nodes(lab: TestLab, server: string): Promise<Record<string, NodeView>> {
  const { items } = JSON.parse(await kubectl(lab, server, "get --raw /api/v1/nodes"));
  return Object.fromEntries(
    items.map(({ metadata: { name, uid, labels, annotations }, spec, status }) => {
      const conditions = Object.fromEntries(status.conditions?.map(({ type, status }) => [type, status]) ?? []);
      const version = status.nodeInfo.kubeletVersion;
      return [name, { uid, labels, annotations, version, taints: spec.taints ?? [], conditions }];
    }),
  );
}

export async function readyNodes(lab: TestLab, server: string): Promise<string[]> {
  const found = await nodes(lab, server);
  return Object.keys(found).filter((name) => found[name].conditions.Ready === "True");
}

/** The members of the embedded etcd by their nodes' names, with a mark on any that does not vote. */
export async function etcdMembers(lab: TestLab, server: string): Promise<string[]> {
  const { members } = JSON.parse(await lab.exec(server, "curl -fsSk https://127.0.0.1:6443/db/info"));
  return members
    .map(({ name = "unstarted", isLearner }) => name.replace(/-[0-9a-f]{8}$/, "") + (isLearner ? " (learner)" : ""))
    .sort();
}

/** Two clusters differ in both, even if they have one token. */
export async function clusterIdentity(lab: TestLab, server: string): Promise<{ ca: string; uid: string }> {
  return {
    ca: await lab.exec(server, `cat ${dataDir}/server/tls/server-ca.crt`),
    uid: await kubectl(lab, server, "get namespace kube-system -o jsonpath={.metadata.uid}"),
  };
}

/** Each start of a host's k3s gives it a new value. */
export function invocations(lab: TestLab, hosts: readonly string[]): Promise<string[]> {
  return Promise.all(hosts.map((host) => lab.exec(host, `systemctl show --value -p InvocationID ${units} | xargs`)));
}

export interface Start {
  readonly host: string;
  /** When it last stopped serving, or 0. All are milliseconds of the monotonic clock, which the whole lab shares. */
  readonly stopped: number;
  readonly began: number;
  readonly ready: number;
}

/** The latest start of each host's unit, the earliest first. */
export async function starts(lab: TestLab, hosts: readonly string[], unit: "k3s" | "k3s-agent"): Promise<Start[]> {
  const script = `for time in ActiveExit InactiveExit ActiveEnter; do
    systemctl show --value -p "\${time}TimestampMonotonic" ${unit}
  done`;
  const found = hosts.map(async (host) => {
    const [stopped, began, ready] = (await lab.exec(host, script)).split("\n").map((micros) => Number(micros) / 1000);
    return { host, stopped, began, ready };
  });
  return (await Promise.all(found)).sort((a, b) => a.began - b.began);
}

export function journal(lab: TestLab, host: string): Promise<string> {
  return lab.exec(host, `journalctl --sync; journalctl --quiet --no-pager -u k3s -u k3s-agent -o short-precise`);
}

/** Since each host booted: every refused join, and every restart by systemd. */
export async function mishaps(lab: TestLab, hosts: readonly string[]): Promise<string[]> {
  const signs = /join failed|Waiting for other members to finish joining|Scheduled restart job/;
  const journals = await Promise.all(hosts.map((host) => journal(lab, host)));
  return journals.flatMap((text) => text.split("\n").filter((line) => signs.test(line)));
}

/** For `onTestFailed`. */
export async function printJournals(lab: TestLab): Promise<void> {
  for (const { name } of lab.hosts) {
    const lines = (await journal(lab, name).catch(String)).split("\n");
    const own = lines.filter((line) => /level=|systemd\[1\]/.test(line));
    const shown = new Set([...own.slice(-40), ...lines.slice(-15)]);
    const text = lines.filter((line) => shown.has(line)).map((line) => line.slice(0, 400));
    console.log(`--- ${name}\n${text.join("\n")}`);
  }
}

/** Gives a listener for a command's events. A test that fails prints them, and the hosts' journals. */
export function trailOnFailure(labOf: () => TestLab): (event) => void {
  let trail: string[] = [];
  beforeEach(({ onTestFailed }) => {
    trail = [];
    onTestFailed(async () => {
      console.log(trail.join("\n"));
      await printJournals(labOf());
    });
  });
  return ({ type, id = "", waitingFor = "", problem }) =>
    void trail.push(`${new Date().toISOString().slice(11, -1)} ${type} ${id} ${waitingFor}${problem?.cause ?? ""}`);
}
