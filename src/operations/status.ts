import { readAnyCluster } from "../cluster/foreign/read.ts";
import { asForeign, describeFound } from "../cluster/foreign/wording.ts";
import { readHistory } from "../cluster/history.ts";
import { mask } from "../cluster/mask.ts";
import { revivalStatus } from "../cluster/revival/marks.ts";
import { backupStatus } from "../cluster/status/backup.ts";
import { etcdStatus } from "../cluster/status/etcd.ts";
import { certificateStatus, lastSnapshot } from "../cluster/status/files.ts";
import { kubernetesStatus } from "../cluster/status/kubernetes.ts";
import { lockStatus } from "../cluster/status/lock.ts";
import { vipStatus } from "../cluster/virtual-ip/status.ts";
import type { ClusterOptions } from "./options.ts";
import { withFleet } from "./session.ts";
import type { StatusReport } from "./status-report.ts";

/** The cluster's health. A host that does not answer makes it unhealthy, and does not make the call fail. */
export function status(options: ClusterOptions): Promise<StatusReport> {
  return withFleet(options, async (fleet) => {
    const recorded = await readAnyCluster(fleet);
    const { hosts } = recorded;
    const now = Date.now();
    const [etcd, kubernetes, lockHolders] = await Promise.all([
      etcdStatus(hosts, fleet.channels, now),
      kubernetesStatus(hosts, fleet.channels, now),
      lockStatus(hosts, fleet),
    ]);
    const certificates = certificateStatus(hosts, now);
    const backup = backupStatus(hosts, now);
    const foreign = describeFound(hosts);
    const found = [recorded, revivalStatus(hosts), etcd, kubernetes, vipStatus(hosts), certificates, backup].flatMap(
      (part) => part.problems,
    );
    const problems = mask(foreign.length > 0 ? found.map(asForeign) : found, fleet.source.secrets());
    const summary = { name: fleet.source.name, healthy: problems.length === 0, foreign };
    const past = { lastSnapshot: lastSnapshot(hosts), lockHolders, history: readHistory(hosts) };
    return { ...summary, ...etcd, ...kubernetes, ...certificates, ...backup, ...past, problems };
  });
}
