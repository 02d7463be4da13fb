import type { OpenBackup } from "../../backup/open.ts";
import { planSystem } from "../../engine/system-review.ts";
import { refuseIfAny } from "../../errors.ts";
import { unitNames } from "../../etcd/layout.ts";
import { marks } from "../../host/record.ts";
import { k3sPart } from "../../k3s/layout.ts";
import { kubernetesPart } from "../../kubernetes/layout.ts";
import type { Examination } from "../examine.ts";
import { findLeavers } from "../leavers.ts";
import { planRecords } from "../plan-records.ts";
import type { RevivalStep } from "./actions.ts";
import { planReplacement } from "./halt.ts";
import { checkRestore } from "./restore-checks.ts";
import { planEtcdRestore } from "./restore-etcd.ts";
import { planK3sRestore } from "./restore-k3s.ts";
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
export function originOf({ store, name }: Restoring["backup"]): string {
  return `${store.sha256} ${name}`;
}

export function nameInOrigin(origin: string | undefined): string | undefined {
  return /^[\da-f]{64} (.+)$/.exec(origin ?? "")?.[1];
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
    origin: originOf(backup),
    preparations: [
      ...planRecords({ ...restoring, leavers: findLeavers(hosts, []) }, news),
      ...hosts.flatMap(planSystem),
      ...parts.flatMap(({ preparations = [] }) => preparations),
    ],
    stops: () => true,
    changes: parts.flatMap(({ changes }) => changes),
  });
  return { steps, notes: [describeBackup(restoring), ...parts.flatMap(({ notes = [] }) => notes)] };
}

function describeBackup({ backup: { name, manifest } }: Restoring): string {
  if (!manifest)
    return `${name} is a bare snapshot, which does not say whose it is. Whatever was written since is undone.`;
  const revision = manifest.store.revision === undefined ? "" : ` at revision ${manifest.store.revision}`;
  return `${name} was taken from ${manifest.host}${revision} on ${manifest.created}. Whatever was written since is undone.`;
}
