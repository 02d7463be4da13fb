import { minorOf } from "../artifacts/upgrade-paths.ts";
import type { ActionContext, Handlers } from "../engine/action.ts";
import type { Endpoint } from "../engine/channels.ts";
import { waitUntil } from "../engine/wait.ts";
import { KubekeelError } from "../errors.ts";
import { changing } from "../host/files.ts";
import { parseProperties } from "../host/report.ts";
import { lastLines, mustRun } from "../host/script.ts";
import { unitFailure } from "../host/units.ts";
import { sh } from "../ssh/quote.ts";
import { askClusterVersion } from "./cluster-version.ts";
import { probeMember } from "./health.ts";
import { copyStore, type Move, retireStore } from "./store.ts";

interface Watched {
  readonly unit: string;
  readonly member: Endpoint;
  /** It has only to answer. It may first have a whole database to receive, and etcd exits if its peers are busy. */
  readonly isJoining?: boolean;
}

/** What upgrades, migrations and their rollbacks add to a restart. */
export type TurnAction =
  | ({ readonly type: "watch-member" } & Watched)
  | { readonly type: "retire-units"; readonly unit: string; readonly others: readonly string[] }
  | ({ readonly type: "copy-store" | "retire-store" } & Move)
  | { readonly type: "check-v2-store"; readonly unit: string; readonly binDir: string; readonly dataDir: string }
  | { readonly type: "check-way-back"; readonly version: string; readonly peers: readonly Endpoint[] };

export const turnHandlers: Handlers<TurnAction> = {
  "watch-member": watchMember,
  "copy-store": (move, { connection }) => copyStore(connection, move),
  "retire-store": (move, { connection }) => retireStore(connection, move),

  // A unit must stop by its own rules, before another file takes the place of its own.
  async "retire-units"({ unit, others }, { connection }) {
    const script = sh`
for unit in ${[...others, unit]}; do
  stop_unit "$unit"
done
for unit in ${others}; do
  path=/etc/systemd/system/$unit.service
  [[ ! -f $path ]] || claim "$path"
  systemctl disable --quiet "$unit" 2>/dev/null || true
  rm -f -- "$path" "/run/systemd/system/$unit.service"
  systemctl reset-failed "$unit" 2>/dev/null || true
done
systemctl unmask --quiet --runtime ${unit}
`;
    await mustRun(connection, `stop ${unit}`, changing + script);
  },

  async "check-v2-store"({ unit, binDir, dataDir }, { connection, signal }) {
    const check = sh`${`${binDir}/etcdutl`} check v2store --data-dir ${dataDir} 2>&1`;
    // The member runs meanwhile, and may purge a log file that is being read.
    const { status, stdout } = await connection.run(`${check} || ${check}`, { signal });
    if (status === 0) return;
    throw new KubekeelError({
      code: "upgrade-refused",
      host: connection.host,
      cause: `\`etcdutl check v2store\` does not pass the data of ${unit}, and etcd 3.6 does not start with v2 data`,
      fix: "on the present version, delete the v2 keys and apply once with etcd_snapshot_count at 1; then upgrade",
      details: lastLines(stdout),
    });
  },

  async "check-way-back"({ version, peers }, { connection, channels }) {
    const answers = await Promise.all(peers.map((peer) => askClusterVersion(channels, peer)));
    const risen = answers.find((agreed) => agreed && minorOf(agreed) > minorOf(version));
    if (!risen) return;
    throw new KubekeelError({
      code: "upgrade-refused",
      host: connection.host,
      cause: `this member was not put back to ${version}, since the cluster's version has risen to ${risen}`,
      fix: "mend it on the new version, or move its data away so that the next apply replaces it",
    });
  },
};

/**
 * Waits for a member that was just restarted, and gives up at its first crash. systemd would start it again for ever,
 * and takes a container for started before etcd has even read its settings.
 */
async function watchMember({ unit, member, isJoining }: Watched, context: ActionContext): Promise<void> {
  const { connection, channels } = context;
  const { seconds, crashesAllowed } = isJoining
    ? { seconds: 900, crashesAllowed: 4 }
    : { seconds: 120, crashesAllowed: 0 };
  let earlierCrashes = Number.POSITIVE_INFINITY;
  const check = async (): Promise<string | undefined> => {
    const shown = await mustRun(connection, `watch ${unit}`, sh`systemctl show -p ActiveState,Job,NRestarts ${unit}`);
    const { ActiveState: state, Job: job = "", NRestarts: crashes = "0" } = parseProperties(shown);
    const hasJob = !["", "0"].includes(job);
    earlierCrashes = Math.min(earlierCrashes, Number(crashes));
    if (
      Number(crashes) > earlierCrashes + crashesAllowed ||
      (!hasJob && (state === "failed" || state === "inactive"))
    ) {
      throw await unitFailure(connection, unit, `${unit} failed to start`);
    }
    // Until the job is done, it may be the old process that answers.
    if (hasJob || state !== "active") return `${unit} to start`;
    const { status, fault } = await probeMember(channels, member);
    if (isJoining && status) return undefined;
    return fault && `${unit} to be healthy (${fault})`;
  };
  const failure = (missing: string): Promise<KubekeelError> =>
    unitFailure(connection, unit, `gave up waiting for ${missing}`);
  await waitUntil({ seconds, check, failure }, context);
}
