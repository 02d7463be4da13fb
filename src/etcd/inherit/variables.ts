import { isAtLeast, isLegacyEtcd } from "../../artifacts/versions.ts";
import type { Variables } from "../../inventory/types.ts";
import type { Strings } from "../../spec/cluster.ts";
import { etcdTuning } from "../../spec/settings/etcd.ts";

/** A running member's settings, sorted by what becomes of them. */
export interface SortedVariables {
  /** Under the names of kubekeel's settings. */
  readonly settings: Variables;
  /** Those of them that tune it, as variables. */
  readonly tuning: Strings;
  readonly urls: Strings;
  readonly kept: Strings;
  /** The flags that kubekeel could not keep true. */
  readonly unsupported: readonly string[];
}

/** They name the member, or mattered only at its first start. */
const replaced = /^(name|data-dir|config-file|proxy.*|discovery.*|initial-cluster.*|(peer-)?ca-file)$/;

const urlFlags = ["listen-client-urls", "advertise-client-urls", "listen-peer-urls", "initial-advertise-peer-urls"];

/** A second place for the data, a start that drops all peers, and certificates that no rotation would reach. */
const unsupported = /^(wal-dir|force-new-cluster|(peer-)?(auto-tls|client-(cert|key)-file)|(client|peer)-crl-file)$/;

const graduated = ["initial-corrupt-check", "watch-progress-notify-interval"];

export function variableOf(flag: string): string {
  return `ETCD_${flag.toUpperCase().replaceAll("-", "_")}`;
}

/** Where kubekeel's default is not etcd's own, a member that sets nothing must keep etcd's. */
function etcdDefaults(version: string): Strings {
  return {
    ETCD_HEARTBEAT_INTERVAL: "100",
    ETCD_ELECTION_TIMEOUT: "1000",
    ETCD_SNAPSHOT_COUNT: isAtLeast(version, "3.6") ? "10000" : "100000",
    ETCD_AUTO_COMPACTION_RETENTION: "0",
    ETCD_QUOTA_BACKEND_BYTES: "0",
  };
}

/** Takes the settings by the names of their flags. */
export function sortVariables(flags: Strings, version: string): SortedVariables {
  const all = Object.fromEntries(Object.entries(flags).map(([flag, value]) => [variableOf(flag), value]));
  const inForce = { ...etcdDefaults(version), ...all };
  const rows = Object.entries(etcdTuning).map(([name, { sets }]) => ({ name, sets, value: inForce[sets] }));
  const [check, interval] = graduated.map((flag) => flags[flag] ?? flags[`experimental-${flag}`]);
  const gates = flags["feature-gates"]?.split(",") ?? [];
  const otherGates = gates.filter((gate) => !gate.startsWith("InitialCorruptCheck=")).join();

  const isTaken = (flag: string): boolean =>
    replaced.test(flag) ||
    unsupported.test(flag) ||
    [...urlFlags, ...graduated, "listen-metrics-urls", "feature-gates"].includes(flag.replace(/^experimental-/, "")) ||
    rows.some(({ sets }) => sets === variableOf(flag));
  const pick = (names: readonly string[]): Strings =>
    Object.fromEntries(names.flatMap((flag) => (flags[flag] ? [[variableOf(flag), flags[flag]]] : [])));
  const listOf = (text: string | undefined): string[] | null => text?.split(",").map((one) => one.trim()) ?? null;
  return {
    settings: {
      ...Object.fromEntries(rows.map(({ name, value }) => [name, value ?? null])),
      etcd_tls_cipher_suites: listOf(flags["cipher-suites"]),
      etcd_listen_metrics_urls: listOf(flags["listen-metrics-urls"]),
      etcd_experimental_initial_corrupt_check: isTrue(check) || gates.includes("InitialCorruptCheck=true"),
      etcd_experimental_watch_progress_notify_interval: interval ?? "10m",
    },
    tuning: Object.fromEntries(rows.flatMap(({ sets, value }) => (value === undefined ? [] : [[sets, value]]))),
    urls: {
      ETCD_LISTEN_CLIENT_URLS: "http://localhost:2379",
      ETCD_ADVERTISE_CLIENT_URLS: "http://localhost:2379",
      ETCD_LISTEN_PEER_URLS: "http://localhost:2380",
      ...pick(urlFlags),
    },
    kept: {
      // From 3.4 on it is off unless asked for.
      ...(isLegacyEtcd(version) && { ETCD_ENABLE_V2: "true" }),
      ...pick(
        Object.keys(flags)
          .filter((flag) => !isTaken(flag))
          .sort(),
      ),
      ...(otherGates && { ETCD_FEATURE_GATES: otherGates }),
    },
    unsupported: Object.keys(flags).filter((flag) => unsupported.test(flag) && isInForce(flag, flags)),
  };
}

/** etcd makes certificates of its own only where it is given none. */
function isInForce(flag: string, flags: Strings): boolean {
  if (flag.endsWith("auto-tls")) return isTrue(flags[flag]) && !flags[flag.replace("auto-tls", "cert-file")];
  return flag === "force-new-cluster" ? isTrue(flags[flag]) : Boolean(flags[flag]);
}

export function isTrue(value: string | undefined): boolean {
  return /^(1|t|true)$/i.test(value ?? "");
}
