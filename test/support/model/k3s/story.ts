import { apiHealth, isReporting } from "../api.ts";
import type { Flags } from "../cluster.ts";
import { dataOf, working } from "../etcd.ts";
import type { Run } from "../run.ts";
import { documentsOf } from "../services.ts";
import { mend, moveLead, powerCut, powerOff, stopUnit } from "../simulation/accidents.ts";
import { reorder } from "../simulation/edits.ts";
import { degraded } from "../simulation/excuses.ts";
import type { Family } from "../simulation/families.ts";
import { homeOf, listedHosts, votingHosts } from "../simulation/state.ts";
import { Story } from "../simulation/story.ts";
import type { World } from "../world.ts";
import * as mishap from "./mishaps.ts";
import { nodePath, secretPath } from "./nodes.ts";
import { k3sOn } from "./unit.ts";

const { embeddedRaft, nodesOf } = mishap;
const configFile = "/etc/rancher/k3s/config.yaml";

export class K3sStory extends Story {
  protected override excuses({ limit, prune }: Flags): Set<string> {
    const { world, inventory } = this.cluster;
    const raft = embeddedRaft(world);
    const serving = raft ? working(world, raft).map(({ host }) => host) : [];
    const homes = (raft?.members ?? []).map(
      (member) => homeOf(world, member) ?? world.hosts.get(world.nameAt(member.peerUrls[0])),
    );
    const hasDeadStray = homes.some((host) => !inventory.groups.server.includes(host.name) && !serving.includes(host));
    const wasRemoved = (host) => dataOf(host, "k3s") && !homes.includes(host);
    const minor = String(inventory.variables.k3s_version).replace(/\d+\+.*/, "");
    const isOldStray = (host) =>
      !inventory.groups.server.includes(host.name) &&
      k3sOn(host)?.role === "server" &&
      !k3sOn(host).version.startsWith(minor);
    const isCut = world.all().some(({ side }) => side !== 0);
    return new Set([
      ...(listedHosts(this.cluster).some((host) => !host.answersSsh) ? ["host-unreachable"] : []),
      ...(isCut ? ["peer-unreachable", "left-inventory", "quorum-lost", ...degraded] : []),
      ...(limit ? ["limit-too-narrow", "upgrade-refused", ...degraded] : []),
      ...(!prune && world.all().some(isOldStray) ? ["upgrade-refused"] : []),
      // No plan can tell who is a member until the others are up.
      ...(!this.knowsAllNodes() && nodesOf(this.cluster).some(wasRemoved) ? degraded : []),
      ...(hasDeadStray && (!prune || !this.knowsAllNodes()) ? ["left-inventory", "quorum-lost", ...degraded] : []),
    ]);
  }

  protected override knowsAllNodes(): boolean {
    return (
      !mishap.isFounded(this.cluster) ||
      nodesOf(this.cluster).some((host) => !apiHealth(this.cluster.world, host).fault)
    );
  }

  /** A k3s that a run starts gets in at its first try. */
  protected override harmIn({ effects }: Run): string[] {
    return [...effects].flatMap(([effect, hosts]) => (/^k3s (exited|logged)/.test(effect) ? `${effect} ${hosts}` : []));
  }

  protected override differences(): string[] {
    const { world, inventory } = this.cluster;
    const nodes = nodesOf(this.cluster);
    const raft = embeddedRaft(world);
    const voters = raft && working(world, raft).map(({ host }) => host.name);
    const wanted = inventory.groups.server.toSorted().join();
    const ofHosts = world.all().flatMap((host) => {
      const faults = nodes.includes(host)
        ? {
            "does not report": !isReporting(world, host),
            "runs another release": k3sOn(host)?.version !== inventory.variables.k3s_version,
            "could found a cluster":
              host.filesIn("/run/kubekeel").some((path) => path.includes("k3s")) ||
              documentsOf(host.read(configFile) ?? "{}")[0]["cluster-init"],
            "is cordoned": world.objects.get(nodePath(host.name))?.spec?.unschedulable,
          }
        : { "still has its Node or password": isLeftBehind(world, host.name) };
      return Object.keys(faults).flatMap((fault) => (faults[fault] ? `${host.name} ${fault}` : []));
    });
    const isListedRight = !raft || (voters.sort().join() === wanted && raft.members.length === voters.length);
    return [
      ...ofHosts,
      ...(isListedRight ? [] : [`etcd lists ${raft.members.length} and is served by ${voters}, not ${wanted}`]),
    ];
  }

  override async finish(): Promise<void> {
    this.befall(mend);
    const { world } = this.cluster;
    // kubekeel starts no server that the inventory lacks, though the quorum may need it.
    for (const host of embeddedRaft(world) ? votingHosts(world, embeddedRaft(world)) : []) {
      if (!nodesOf(this.cluster).includes(host) && !k3sOn(host)) host.update("k3s", { phase: "launched" });
    }
    world.pass(60_000);
    const isBlind = () => !this.knowsAllNodes() || this.excuses({ prune: true }).size > 0;
    if (isBlind()) await this.apply({ prune: true });
    if (this.faults.length > 0) return;
    if (isBlind()) this.faults.push("the cluster is beyond mending");
    else await this.apply({ prune: true });
  }
}

/** A Node that registered after kubekeel last saw it bears no mark, and is taken for someone else's. */
function isLeftBehind({ objects }: World, name: string): boolean {
  const node = objects.get(nodePath(name));
  return node ? JSON.stringify(node.metadata.annotations ?? {}).includes("kubekeel") : objects.has(secretPath(name));
}

const three = ["a", "b", "c"];
const k3s_version = "1.33.4+k3s1";
const { editSetting, revertSetting, upgrade, changeServers, changeAgents, reinstall, crash, partition } = mishap;

export const k3s: Family = {
  Story: K3sStory,
  inventories: [
    { groups: { server: three, agent: ["d", "e"] }, variables: { k3s_version } },
    {
      groups: { server: three, agent: ["d"] },
      variables: {
        k3s_version,
        token: "server-password",
        extra_server_args: "--agent-token agent-password",
        k3s_no_flannel: true,
      },
      hostVariables: { b: { k3s_primary_control_node: true } },
    },
    { groups: { server: ["a"], agent: ["d"] }, variables: { k3s_version } },
    { groups: { server: ["a", "b"], agent: ["d"], etcd: ["x", "y", "z"] }, variables: { k3s_version } },
    {
      groups: { server: ["a", "b"], agent: ["d"] },
      variables: { k3s_version, k3s_datastore_endpoint: "postgres://k3s:hunter24@db.example.org/k3s" },
    },
  ],
  mishaps: [
    ...[
      editSetting,
      editSetting,
      revertSetting,
      upgrade,
      upgrade,
      changeServers,
      changeServers,
      changeServers,
      changeAgents,
      reorder,
    ],
    ...[reinstall, reinstall, mishap.scrap, mishap.loseStore, mishap.deleteNode, mishap.deleteFile, mishap.stopServers],
    ...[crash, partition, stopUnit, powerOff, powerCut, moveLead],
  ],
  midRun: [stopUnit, crash, partition, powerOff, moveLead],
  chances: 50,
};
