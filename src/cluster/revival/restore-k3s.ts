import { installStepId } from "../../engine/program-review.ts";
import { idsOf, placeAfter, stepId } from "../../engine/step.ts";
import { KubekeelError, refuseIfAny } from "../../errors.ts";
import { etcdToolsOn } from "../../etcd/tools.ts";
import { unitPath } from "../../host/unit-file.ts";
import { databaseDir } from "../../k3s/actions/reset.ts";
import { unitFile } from "../../k3s/files.ts";
import { debts, embeddedMember, k3sPart } from "../../k3s/layout.ts";
import { isSetUp, type K3sNode, k3sNodesOf } from "../../k3s/node.ts";
import { reviewPrograms } from "../../k3s/programs.ts";
import { k3sRotationPath } from "../../k3s/rotation/state.ts";
import { parseToken } from "../../k3s/tokens.ts";
import { tally } from "../../pki/election.ts";
import type { K3sSpec } from "../../spec/k3s.ts";
import type { RevivalStep } from "./actions.ts";
import { memberFiles, planClearing, resetting } from "./k3s.ts";
import type { RestorePart, Restoring } from "./restore.ts";
import { checkRoom } from "./restore-checks.ts";
import { unpacking } from "./restore-etcd.ts";
import { canBump, noteNoBump } from "./restore-revision.ts";

type Actions = RevivalStep["actions"];

interface Issued {
  readonly token: string;
  readonly agentToken: string;
}

/**
 * One server gets the data and the token that opens it, and k3s takes its CAs from there. The other servers join that
 * one by the ordinary plan.
 */
export function planK3sRestore(restoring: Restoring): RestorePart {
  const { spec, hosts, backup } = restoring;
  const nodes = spec.k3s ? k3sNodesOf(spec.k3s, hosts) : [];
  const servers = nodes.filter(({ role }) => role === "server");
  const first = servers.find(isSetUp) ?? servers[0];
  if (!spec.k3s || !first) return { changes: [] };
  const issued = chooseTokens(restoring, spec.k3s, servers);
  const store = first.layout.datastore === "embedded" ? backup.store.kind : "external";
  if (store !== "external") refuseIfAny(checkRoom(first.observed, first.dataDir, restoring));
  const staging = store === "external" ? { steps: [], notes: [] } : planStaging(restoring, first);
  const finishing: Record<typeof store, Actions> = {
    etcd: [resetting(first, { restores: true, hasAgentToken: issued.agentToken !== issued.token })],
    sqlite: [{ type: "place-sqlite", k3s: first.layout }],
    external: [],
  };
  const clearings = servers.filter(isSetUp).map((server) => {
    // `--cluster-reset` replaces the CAs itself. Any other server would refuse to start with newer ones than the data's.
    const isReset = store === "etcd" && server === first;
    const aside = [...storeFiles(server), ...(isReset ? [] : [server.paths.tls, server.paths.credentials])];
    const step = planClearing(server, aside, "the backup takes its place");
    return {
      ...step,
      actions: [...step.actions, { type: "write-files", files: [], remove: [k3sRotationPath] } as const],
    };
  });
  const placings = servers
    .filter((server) => server === first || (store === "external" && isSetUp(server)))
    .map((server) => planPlacing(server, issued, server === first ? finishing[store] : [], idsOf(clearings)));
  const installs = reviewPrograms(spec.k3s, first).steps.filter(({ id }) => id === installStepId(k3sPart, first.host));
  const trial = planTrial(restoring, first, issued);
  return {
    preparations: [trial, ...installs, ...staging.steps.map((step) => placeAfter(step, [trial.id]))],
    changes: [...clearings, ...placings, ...nodes.filter(({ role }) => role === "agent").flatMap(planOwing)],
    notes: [
      ...staging.notes,
      "k3s keeps its CAs and keys in its datastore, so they and its token become the backup's.",
    ],
  };
}

function storeFiles(server: K3sNode): readonly string[] {
  return [...memberFiles(server), ...["", "-wal", "-shm"].map((suffix) => server.paths.sqlite + suffix)];
}

/** The datastore's CAs are encrypted with the token of the backup's day. */
function chooseTokens({ backup }: Restoring, k3s: K3sSpec, servers: readonly K3sNode[]): Issued {
  const held = (file: "issuedToken" | "issuedAgentToken"): string | undefined =>
    tally(
      servers.flatMap(({ host, observed, paths }) => {
        const value = observed.files.get(paths[file]);
        return value ? [{ host, value }] : [];
      }),
    )[0]?.value;
  const saved = backup.secrets.get("k3s/token");
  const token = (saved ?? k3s.token ?? held("issuedToken"))?.trim();
  if (!token) {
    const cause = "the snapshot can be opened only with the token of its day, and no host has one";
    throw new KubekeelError({ code: "secret-lost", cause, fix: "put that token in the inventory" });
  }
  // Agents that share the servers' token go back to the former one with them.
  const apart = held("issuedAgentToken") === held("issuedToken") ? undefined : held("issuedAgentToken");
  const ofAgents = saved ? backup.secrets.get("k3s/agent-token") : (k3s.agentToken ?? apart);
  const issued = { token, agentToken: ofAgents?.trim() || token };
  for (const name of ["token", "agentToken"] as const) {
    const [given, own] = [k3s[name], issued[name]].map(parseToken);
    if (!given || (given.password === own?.password && (!given.hash || given.hash === own.hash))) continue;
    const cause = `the inventory's ${name === "token" ? "token" : "agent token"} is not that of ${backup.name}`;
    throw new KubekeelError({
      code: "secret-conflict",
      cause,
      fix: "take it out of the inventory, restore, and rotate to it",
    });
  }
  return issued;
}

function planTrial({ backup: { store, name } }: Restoring, { host, unit }: K3sNode, { token }: Issued): RevivalStep {
  return {
    id: stepId("check-backup-token", host),
    host,
    service: unit,
    summary: "check that the token opens the backup",
    reason: "k3s would tell only after everything has stopped",
    impact: "none",
    actions: [{ type: "check-backup-token", source: store, name, password: parseToken(token)?.password ?? token }],
  };
}

function planStaging(
  restoring: Restoring,
  server: K3sNode,
): Record<"steps", readonly RevivalStep[]> & Record<"notes", readonly string[]> {
  const { spec, backup } = restoring;
  const { host, observed, layout: k3s, unit } = server;
  const about = { id: stepId("stage-backup", host), host, service: unit, reason: "nothing stops until it is there" };
  if (backup.store.kind === "sqlite") {
    const actions = [{ type: "stage-sqlite", k3s, source: backup.store } as const];
    const note = "SQLite's revision is not raised, so restart every client that watches: it would miss changes.";
    return { steps: [{ ...about, summary: "unpack the database", impact: "none", actions }], notes: [note] };
  }
  const version =
    backup.manifest?.versions.etcd?.replace(/-k3s.*/, "") ?? spec.backup?.toolsVersion ?? spec.versions.etcd;
  const { folder, steps } = etcdToolsOn(observed, observed.layout, version);
  const member = embeddedMember(observed, k3s);
  const bumps = canBump(version);
  const how = { member, founders: [member], dataDir: databaseDir(k3s), folder, version, bumps };
  const step: RevivalStep = {
    ...about,
    summary: `check the snapshot${bumps ? ", raise its revision and mark it compacted" : ""}`,
    impact: "none",
    needs: idsOf(steps),
    actions: [unpacking(restoring, how), { type: "seal-staged", k3s }],
  };
  return { steps: [...steps, step], notes: bumps ? [] : [noteNoBump(version)] };
}

/** The unit goes first: data without it would pass for a stranger's. */
function planPlacing(server: K3sNode, issued: Issued, finishing: Actions, after: readonly string[]): RevivalStep {
  const { host, unit, layout: k3s } = server;
  const files = isSetUp(server) ? [] : [{ path: unitPath(unit), kind: "public", content: unitFile(server) } as const];
  return {
    id: stepId("place-k3s", host),
    host,
    service: unit,
    summary: finishing.length > 0 ? "give k3s the restored data and its token" : "give k3s the backup's token",
    reason: "everything has stopped by then",
    impact: "none",
    after,
    actions: [
      { type: "write-files", files, owes: [debts.password, unit] },
      { type: "set-issued-tokens", k3s, ...issued },
      ...finishing,
    ],
  };
}

function planOwing(agent: K3sNode): readonly RevivalStep[] {
  const { host, unit } = agent;
  if (!isSetUp(agent)) return [];
  const about = { id: stepId("owe-k3s", host), host, service: unit, summary: `note that ${unit} must restart` };
  const actions = [{ type: "write-files", files: [], owes: [debts.password, unit] } as const];
  return [{ ...about, reason: "it gets its certificates only when it starts", impact: "none", actions }];
}
