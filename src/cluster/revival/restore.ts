import { lastBackupPath, parseNote } from "../../backup/note.ts";
import type { OpenBackup } from "../../backup/open.ts";
import type { ObservedHost } from "../../engine/observed-host.ts";
import { planSystem } from "../../engine/system-review.ts";
import { refuseIfAny } from "../../errors.ts";
import { unitNames } from "../../etcd/layout.ts";
import { hasStore } from "../../etcd/store.ts";
import { marks } from "../../host/record.ts";
import { k3sPart } from "../../k3s/layout.ts";
import { storeOn } from "../../k3s/node.ts";
import { kubernetesPart } from "../../kubernetes/layout.ts";
import type { Examination } from "../examine.ts";
import { findLeavers } from "../leavers.ts";
import { planRecords } from "../plan-records.ts";
import type { RevivalStep } from "./actions.ts";
import { membersOf, planReplacement } from "./halt.ts";
import { mark, revivingFrom } from "./marks.ts";
import { checkRestore } from "./restore-checks.ts";
import { planEtcdRestore } from "./restore-etcd.ts";
import { planK3sRestore } from "./restore-k3s.ts";
import { raisedMark } from "./restore-revision.ts";
import { planSecretsRestore } from "./restore-secrets.ts";

/** All that `restore` plans from. */
export interface Restoring extends Examination {
  readonly backup: Pick<OpenBackup, "name" | "manifest" | "record" | "secrets" | "store">;
  /** Gives the restored etcd IDs that no earlier one had, so that an old member cannot talk to it. */
  readonly token: string;
  readonly now: number;
}

export interface RestorePart {
  readonly preparations?: readonly RevivalStep[];
  readonly changes: readonly RevivalStep[];
  readonly notes?: readonly string[];
}

/** What the `reviving` mark holds. */
function originOf({ store, name }: Restoring["backup"]): string {
  return `${store.sha256} ${name}`;
}

export function nameInOrigin(origin: string | undefined): string | undefined {
  return /^[\da-f]{64} (.+)$/.exec(origin ?? "")?.[1];
}

/** An earlier run has put this backup in place. Starting over would undo the writes since, unless they are gone anyway. */
export function isRestored({ hosts, backup }: Restoring): boolean {
  const hasData = (host: ObservedHost): boolean =>
    membersOf(host).some((member) => member.cluster === "main" && hasStore(host, member)) ||
    (host.layout.k3s?.datastore === "embedded" && storeOn(host, host.layout.k3s) !== undefined);
  return revivingFrom(hosts) === originOf(backup) && hosts.some(hasData);
}

/** Leaves the hosts as those of a stopped cluster that holds the backup's data. Pure. */
export function planRestore(restoring: Restoring): {
  readonly steps: readonly RevivalStep[];
  readonly notes: readonly string[];
} {
  refuseIfAny(checkRestore(restoring));
  const { spec, hosts, backup, clusterId } = restoring;
  const parts = [planEtcdRestore(restoring), planSecretsRestore(restoring), planK3sRestore(restoring)];
  const formed = [spec.etcd.clusters[0] && unitNames.main, spec.kubernetes && kubernetesPart, spec.k3s && k3sPart];
  const source = backup.manifest?.cluster.id ?? clusterId;
  const news = [
    ...(source === clusterId ? [] : [marks.ancestor(source)]),
    ...formed.flatMap((part) => (part ? [marks.formed(part)] : [])),
  ];
  const steps = planReplacement(hosts, {
    command: "restore",
    traces: [raisedMark(restoring), mark(marks.reviving, originOf(backup))],
    preparations: [
      ...planRecords({ ...restoring, leavers: findLeavers(hosts, []) }, news),
      ...hosts.flatMap(planSystem),
      ...parts.flatMap(({ preparations = [] }) => preparations),
    ],
    stops: () => true,
    changes: parts.flatMap(({ changes }) => changes),
  });
  return {
    steps,
    notes: [describeBackup(restoring), ...noteLater(restoring), ...parts.flatMap(({ notes = [] }) => notes)],
  };
}

/** A timer that writes to a directory does so on its own host, where this machine does not look. */
function noteLater({ hosts, backup: { manifest } }: Restoring): readonly string[] {
  const [latest] = hosts
    .flatMap(({ name: host, files }) => {
      const note = parseNote(files.get(lastBackupPath));
      return note && manifest && Date.parse(note.created) > Date.parse(manifest.created) ? [{ ...note, host }] : [];
    })
    .sort((a, b) => b.created.localeCompare(a.created));
  return latest ? [`${latest.host} knows of a later backup: ${latest.place}/${latest.name}.`] : [];
}

function describeBackup({ backup: { name, manifest } }: Restoring): string {
  if (!manifest)
    return `${name} is a bare snapshot, which does not say whose it is. Whatever was written since is undone.`;
  const revision = manifest.store.revision === undefined ? "" : ` at revision ${manifest.store.revision}`;
  return `${name} was taken from ${manifest.host}${revision} on ${manifest.created}. Whatever was written since is undone.`;
}
