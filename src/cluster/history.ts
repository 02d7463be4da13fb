import type { Step } from "../engine/step.ts";
import { type ProblemCode, problemsOf } from "../errors.ts";
import { recordDir, recordPath } from "../host/record.ts";
import type { HostState } from "../host/state.ts";
import type { PastRun } from "../operations/status-report.ts";
import { sh } from "../ssh/quote.ts";
import type { Fleet } from "./fleet.ts";
import { mask } from "./mask.ts";
import { operator } from "./operator.ts";

/** One file for each run, named by its start. */
export const historyDir = `${recordDir}/history`;

const historyFormat = 1;
const runsKept = 20;
const summariesKept = 5;

/**
 * Notes the run on the hosts that it changes: as unfinished before the work, so that a killed run shows, and with its
 * outcome afterwards. A note that cannot be written stops nothing, since the run may be what mends that host.
 */
export async function withHistory<T>(
  fleet: Fleet,
  command: string,
  steps: readonly Step<unknown>[],
  work: () => Promise<T>,
): Promise<T> {
  const hosts = keepersOf(steps);
  const begun: PastRun = { command, ...operator(), started: new Date().toISOString(), ...describe(fleet, steps) };
  const note = (run: PastRun): Promise<unknown> => fleet.each(hosts, (host) => write(fleet, host, run).catch(() => {}));
  const end = (code?: ProblemCode): Promise<unknown> => {
    const outcome = code === undefined ? "done" : code === "cancelled" ? "stopped" : "failed";
    return note({ ...begun, ended: new Date().toISOString(), outcome, code: code ?? null });
  };

  await note(begun);
  const result = await work().catch(async (error: unknown) => {
    await end(problemsOf(error)[0].code);
    throw error;
  });
  await end();
  return result;
}

/** A host that only lends itself to a harmless step for the whole cluster is left untouched, if any other can tell. */
function keepersOf(steps: readonly Step<unknown>[]): readonly string[] {
  const changing = steps.filter(({ clusterWide, impact }) => !clusterWide || impact === "destructive");
  return [...new Set((changing.length > 0 ? changing : steps).map(({ host }) => host))];
}

function describe(
  { source }: Fleet,
  steps: readonly Step<unknown>[],
): Omit<PastRun, "command" | "user" | "machine" | "started"> {
  const weight = ({ impact }: Step<unknown>): number => ["destructive", "restart", "none"].indexOf(impact);
  const summaries = new Set(steps.toSorted((a, b) => weight(a) - weight(b)).map(({ summary }) => summary));
  const kept = [...summaries].slice(0, summariesKept).map((summary) => ({ summary }));
  return {
    ended: null,
    outcome: "unfinished",
    code: null,
    steps: steps.length,
    hosts: new Set(steps.map(({ host }) => host)).size,
    summaries: mask(kept, source.secrets()).map(({ summary }) => summary),
  };
}

/** Only beside a record: `reset` would not find it on a host that is yet to get one, or has just left. */
async function write(fleet: Fleet, host: string, run: PastRun): Promise<void> {
  const script = sh`
[[ -e ${recordPath} ]] || exit 0
mkdir -p ${historyDir}; cd ${historyDir}
printf '%s\\n' ${JSON.stringify({ format: historyFormat, ...run })} >.staged
mv -- .staged ${`${run.started.replace(/[-:]/g, "")}.json`}
printf '%s\\n' *.json | head -n ${-runsKept} | xargs -r rm --
`;
  await fleet.connectionTo(host).run(script, { timeoutMs: 10_000 });
}

/** The runs that any of the hosts knows of, the newest first. A host that saw a run end has the last word on it. */
export function readHistory(hosts: readonly Pick<HostState, "files">[]): readonly PastRun[] {
  const runs = new Map<string, PastRun>();
  for (const [path, text] of hosts.flatMap(({ files }) => [...files])) {
    const run = path.startsWith(`${historyDir}/`) ? parseRun(text) : undefined;
    if (run && !runs.get(path)?.ended) runs.set(path, run);
  }
  return [...runs.values()].sort((a, b) => b.started.localeCompare(a.started)).slice(0, runsKept);
}

/** What is damaged, or in a newer format, is passed over. */
function parseRun(text: string): PastRun | undefined {
  try {
    const { format, ...run } = JSON.parse(text);
    const isWhole = typeof run.started === "string" && Array.isArray(run.summaries);
    return format === historyFormat && isWhole ? run : undefined;
  } catch {
    return undefined;
  }
}
