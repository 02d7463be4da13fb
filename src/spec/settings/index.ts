import type { Value } from "../../inventory/types.ts";
import { backup } from "./backup.ts";
import { connection } from "./connection.ts";
import { apiServer, controllerManager, kubernetes, scheduler } from "./control-plane.ts";
import { downloads, images, versions } from "./downloads.ts";
import { etcd, etcdTuning } from "./etcd.ts";
import { general, hosts } from "./general.ts";
import { k3sCluster, k3sDownloads, k3sNodes, k3sOptions, k3sService } from "./k3s.ts";
import { kubeProxy } from "./kube-proxy.ts";
import { network, plugins } from "./network.ts";
import { kubelet, node, reserved, runtime } from "./node.ts";
import { rollout } from "./rollout.ts";
import { access, admission, audit, encryption, oidc } from "./security.ts";
import type { Setting } from "./setting.ts";
import { transfers } from "./transfers.ts";
import { virtualIp } from "./virtual-ip.ts";

/** Every honoured setting, under its heading on the reference page. */
export const sections = {
  Cluster: general,
  Connections: connection,
  Hosts: hosts,
  Versions: versions,
  etcd: etcd,
  "etcd's tuning": etcdTuning,
  Kubernetes: kubernetes,
  Network: network,
  "Virtual IP": virtualIp,
  "Network plugins": plugins,
  "kube-proxy": kubeProxy,
  "API server": apiServer,
  "Authentication and authorization": access,
  "OpenID Connect": oidc,
  "Encryption at rest": encryption,
  Audit: audit,
  Admission: admission,
  "Controller manager": controllerManager,
  Scheduler: scheduler,
  Nodes: node,
  Kubelet: kubelet,
  "Reserved resources": reserved,
  "Container runtime": runtime,
  "Upgrades and drains": rollout,
  Backups: backup,
  Images: images,
  Downloads: downloads,
  Transfers: transfers,
  k3s: k3sCluster,
  "k3s's downloads": k3sDownloads,
  "k3s's nodes": k3sNodes,
  "k3s's service": k3sService,
  "k3s's options, one to a variable": k3sOptions,
} as const;

type Intersection<Union> = (Union extends unknown ? (each: Union) => void : never) extends (all: infer All) => void
  ? All
  : never;
type Settings = Intersection<(typeof sections)[keyof typeof sections]>;

export type SettingName = keyof Settings;

/** A setting's value, which is undefined only where the setting has no default. */
export type ValueOf<Name extends SettingName> =
  | ReturnType<Settings[Name]["kind"]["parse"]>
  | (Settings[Name] extends { readonly default: Value } ? never : undefined);

export type Section = Readonly<Partial<Record<SettingName, Setting>>>;

export const settings: Readonly<Record<SettingName, Setting>> = Object.assign({}, ...Object.values(sections));

export function namesIn(section: Section): SettingName[] {
  return Object.keys(section) as SettingName[];
}

/** A setting's names, the one that wins first. */
export function spellingsOf(name: SettingName): readonly string[] {
  const spellings = [name, ...(settings[name].aliases ?? [])];
  return name in connection ? spellings.toReversed() : spellings;
}
