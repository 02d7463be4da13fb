import type { ModelInventory } from "../inventory.ts";
import * as accident from "./accidents.ts";
import * as edit from "./edits.ts";
import type { Mishap } from "./mishap.ts";
import type { Story } from "./story.ts";

/** Clusters of one sort, and what may befall them. A mishap that is listed twice is twice as likely. */
export interface Family {
  readonly inventories: readonly ModelInventory[];
  readonly mishaps: readonly Mishap[];
  /** For clusters that are judged in another way, and those that meet other mishaps during a run. */
  readonly Story?: typeof Story;
  readonly midRun?: readonly Mishap[];
  /** About how many chances to die a run has. */
  readonly chances: number;
}

const ofMembers = [edit.grow, edit.shrink, edit.replace, edit.changeEtcdVersion, edit.editSetting];
const common = [
  ...ofMembers,
  ...[edit.moveMembers, edit.renameMember, edit.readdressMember, edit.readdressHost, edit.reorder],
  ...[edit.addEventsCluster, edit.changeDeployment, edit.moveData, edit.poisonSettings, edit.revertSetting],
  ...[accident.stopUnit, accident.stopHost, accident.stopAllMembers, accident.breakMember, accident.moveLead],
  ...[accident.powerOff, accident.powerCut, accident.partition, accident.halfAdd, accident.removeByHand],
  ...[accident.deleteFile, accident.loseData, accident.reinstall, accident.scrap],
];
const ofNodes = [edit.changeWorkers, edit.changeControlPlane, edit.upgradeNodes, edit.editSetting];

const three = ["a", "b", "c"];

export const etcd: Family = {
  inventories: [
    { groups: { etcd: ["a"] }, variables: { etcd_version: "3.6.14" } },
    { groups: { etcd: three }, variables: { etcd_version: "3.5.33" } },
    { groups: { etcd: three }, variables: { etcd_version: "3.4.37" } },
    {
      groups: { etcd: three, etcd_clients: ["d"] },
      variables: { etcd_version: "3.6.14", etcd_events_cluster_enabled: true },
    },
    { groups: { etcd: [...three, "x", "y"] }, variables: { etcd_version: "3.5.21" } },
  ],
  mishaps: [...common, ...ofMembers],
  chances: 40,
};

export const kubernetes: Family = {
  inventories: [
    {
      groups: { etcd: three, kube_control_plane: three, kube_node: ["d", "e"] },
      variables: {
        ...{ kube_version: "1.33.4", etcd_version: "3.5.33", containerd_version: "1.7.34" },
        ...{ kube_network_plugin: "bridge", kube_token_auth: true, kube_encrypt_secret_data: true },
      },
    },
    {
      groups: { etcd: ["x", "y", "z"], kube_control_plane: ["a", "b"], kube_node: ["b", "d"] },
      variables: {
        kube_version: "1.30.14",
        etcd_version: "3.5.33",
        kube_network_plugin: "calico",
        calico_datastore: "etcd",
      },
    },
  ],
  mishaps: [...common, ...ofNodes, ...ofNodes, ...ofNodes, edit.readdressNode, accident.cutSsh, accident.deleteFile],
  chances: 80,
};
