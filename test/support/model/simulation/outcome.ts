import type { ModelCluster } from "../cluster.ts";
import { working } from "../etcd.ts";
import type { Run } from "../run.ts";
import { etcdUnits } from "../services.ts";
import type { World } from "../world.ts";
import { listedHosts, servedRafts } from "./state.ts";

/** Remembers each etcd cluster and the CA from when they first serve. They must never be others. */
export class Identity {
  readonly #clusters = new Map<string, string>();
  #authority?: string;

  check(world: World): string[] {
    return servedRafts(world).flatMap((raft) => {
      if (!this.#clusters.has(raft.unit)) this.#clusters.set(raft.unit, raft.id);
      if (this.#clusters.get(raft.unit) !== raft.id) return [`${raft.unit} was bootstrapped a second time`];
      const authorities = working(world, raft).map(({ process }) => process.authority);
      this.#authority ??= authorities[0];
      return authorities.some((one) => one !== this.#authority) ? [`${raft.unit} has another CA`] : [];
    });
  }
}

/** How etcd differs from the inventory, after a run with `--prune` that has finished. */
export function differencesOf(cluster: ModelCluster): string[] {
  const { world, inventory } = cluster;
  const wanted = inventory.groups.etcd.toSorted().join();
  const units = etcdUnits.slice(0, inventory.variables.etcd_events_cluster_enabled ? 2 : 1);
  const ofMembers = units.flatMap((unit) => {
    const raft = servedRafts(world).find((one) => one.unit === unit);
    if (!raft) return [`${unit} does not run`];
    const peers = working(world, raft);
    const serving = peers
      .map(({ host }) => host.name)
      .sort()
      .join();
    const isListedRight = ({ id, process: { environment } }) =>
      raft.members.some((one) => one.id === id && one.peerUrls.join() === environment.ETCD_INITIAL_ADVERTISE_PEER_URLS);
    return [
      ...(serving === wanted ? [] : [`${unit} is served by ${serving}, not ${wanted}`]),
      ...(raft.members.length === peers.length ? [] : [`${unit} lists members that do not serve`]),
      ...peers.flatMap(({ host, process: { version } }) =>
        version === inventory.variables.etcd_version ? [] : `${unit} on ${host.name} runs ${version}`,
      ),
      ...(peers.every(isListedRight) ? [] : [`${unit} lists a member at an old address`]),
    ];
  });
  const flags = listedHosts(cluster).flatMap((host) =>
    host
      .filesIn("/run/kubekeel")
      .flatMap((path) => (path.includes("bootstrap") ? `${host.name} still has ${path}` : [])),
  );
  return [...ofMembers, ...flags];
}

export function beyondLimit(cluster: ModelCluster, { written, effects }: Run, limit?: string): string[] {
  const spared = limit ? listedHosts(cluster).filter(({ name }) => !limit.split(",").includes(name)) : [];
  const changes = [...written, ...[...effects].filter(([effect]) => /^(re)?started|^stopped/.test(effect))];
  return spared.flatMap(({ name }) =>
    changes.flatMap(([change, hosts]) => (hosts.includes(name) ? `--limit did not spare ${name}: ${change}` : [])),
  );
}
