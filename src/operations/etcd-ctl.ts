import { readRecordedEtcd } from "../cluster/recorded-etcd.ts";
import { KubekeelError } from "../errors.ts";
import { runEtcdctl, type Streams } from "../etcd/ctl.ts";
import { programDirOf } from "../etcd/layout.ts";
import type { ClusterOptions } from "./options.ts";
import { withFleet } from "./session.ts";

export interface EtcdCtlOptions extends ClusterOptions, Streams {
  /** Each reaches etcdctl as it is. Paths are on the member's host. */
  readonly args: readonly string[];
  /** Default: `main`. */
  readonly cluster?: "main" | "events";
}

/**
 * Runs etcdctl on a member's host, a healthy one if there is any, with the members within `limit` as its endpoints.
 * Resolves to its exit status. It takes no lock and checks nothing.
 */
export function etcdCtl(options: EtcdCtlOptions): Promise<number> {
  const { args, cluster = "main" } = options;
  return withFleet(options, async (fleet) => {
    const { clusters, problems } = await readRecordedEtcd(fleet, { within: fleet.chosen });
    const members = (clusters.find(({ name }) => name === cluster)?.members ?? []).toSorted(
      (a, b) => Number(!!a.health.fault) - Number(!!b.health.fault),
    );
    if (!members[0]) {
      const cause = `no host${options.limit ? " within --limit" : ""} that answers has a member of the ${cluster} cluster`;
      throw new KubekeelError({ code: "no-cluster", cause, fix: "see `kubekeel status`" }, ...problems);
    }
    if (members[0].k3s) {
      const fix = `run an etcdctl of your own on a server, with the certificates beside ${members[0].layout.authorityFile}`;
      throw new KubekeelError({ code: "usage", cause: "k3s's embedded etcd comes without etcdctl", fix });
    }
    for (const problem of problems) fleet.emit({ type: "warning", problem });

    const { host, layout: member } = members[0];
    const call = {
      binDir: programDirOf(host.record.layout),
      member,
      endpoints: members.map(({ layout }) => layout),
      args,
    };
    return runEtcdctl(fleet.connectionTo(host.name), call, { ...options, signal: fleet.signal });
  });
}
