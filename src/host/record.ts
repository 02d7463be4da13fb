import { KubekeelError } from "../errors.ts";
import type { Distribution, Remembered, Role } from "../spec/cluster.ts";
import type { InheritedMember } from "../spec/inheritance/etcd.ts";
import type { Inheritance } from "../spec/inheritance.ts";

/**
 * The record is a directory, so that steps which run at once never rewrite the same file:
 * `record.json` says what the host is, `marks/` how far it has come, `files` what kubekeel put there, and `replaced/`
 * keeps what was in the way.
 */
export const recordDir = "/var/lib/kubekeel";
export const recordPath = `${recordDir}/record.json`;
export const marksDir = `${recordDir}/marks`;
export const ledgerPath = `${recordDir}/files`;
export const replacedDir = `${recordDir}/replaced`;

export const recordFormat = 1;

export interface HostRecord {
  readonly format: typeof recordFormat;
  readonly cluster: { readonly id: string; readonly name: string; readonly distribution: Distribution };
  readonly roles: readonly Role[];
  readonly layout: Layout;
  readonly settings: Remembered;
  /** Only in an adopted cluster. */
  readonly inherited?: Inheritance;
}

/** Where things are on one host. `status`, `kubeconfig` and `reset` need nothing else. */
export interface Layout {
  readonly binDir: string;
  readonly etcdCertDir: string;
  /** Has etcd's programs, where `binDir` does not. */
  readonly etcdProgramDir?: string;
  readonly members: readonly MemberLayout[];
  readonly node?: NodeLayout;
  readonly k3s?: K3sLayout;
  /** Only on the hosts that may hold it. */
  readonly virtualIp?: { readonly address: string; readonly port: number };
}

export interface MemberLayout {
  readonly cluster: "main" | "events";
  readonly name: string;
  readonly unit: string;
  readonly environmentFile: string;
  readonly dataDir: string;
  readonly address: string;
  readonly accessAddress: string;
  readonly clientPort: number;
  readonly peerPort: number;
  readonly authorityFile: string;
  /** The member's own pair, for serving and for its peers. */
  readonly server: PairPaths;
  readonly admin: PairPaths;
  /** It serves its clients without TLS. */
  readonly plaintext?: true;
  /** Only in an adopted cluster. */
  readonly inherited?: InheritedMember;
}

export interface PairPaths {
  readonly certificate: string;
  readonly key: string;
}

export interface NodeLayout {
  readonly name: string;
  readonly controlPlane: boolean;
  readonly etcd: "external" | "stacked";
  readonly address: string;
  readonly accessAddress: string;
  readonly apiPort: number;
  /** `name:port` of `loadbalancer_apiserver`. */
  readonly outsideBalancer?: string;
  readonly certDir: string;
  /** With `kube_token_auth`. */
  readonly tokenDir?: string;
  readonly containerdRootDir: string;
  readonly containerdStateDir: string;
  /** Where `ctr` is, on an adopted node, whose containerd is not kubekeel's. */
  readonly runtimeDir?: string;
  readonly dnsDomain: string;
  readonly serviceSubnet: string;
  readonly podSubnet: string;
  readonly nodePrefixLength: number;
  readonly networkPlugin: string;
  /** Those of the plugin's settings that all nodes must agree on at every moment, or that it reads only once. */
  readonly networkMode?: string;
  /** The provider and the resources that are encrypted at rest, or `none`. */
  readonly encryption: string;
}

export interface K3sLayout {
  readonly name: string;
  readonly role: "server" | "agent";
  readonly unit: string;
  readonly address: string;
  readonly accessAddress: string;
  readonly httpsPort: number;
  /** The inventory's fixed address. */
  readonly registration?: { readonly address: string; readonly port: number };
  readonly dataDir: string;
  readonly configFile: string;
  /** Whether an embedded one is SQLite or etcd is told by the disks. */
  readonly datastore: "embedded" | "own-etcd" | "outside";
  readonly dnsDomain: string;
  readonly serviceSubnet: string;
  readonly podSubnet: string;
  /** flannel's backend, or `none`. */
  readonly flannel: string;
  readonly encryptsSecrets: boolean;
}

/** The names of the files in `marks/`. */
export const marks = {
  /** Written before the files that the service must restart for, and removed once it is healthy with them. */
  owed: (service: string): string => `owed.${service}`,
  /** This part of the cluster has run, so it is never bootstrapped again. Every host has these. */
  formed: (part: string): string => `formed.${part}`,
  /** The command that has stopped the cluster to replace its data. Until it is gone, the members' data may not match. */
  halted: "halted",
  /** What the data was replaced with, until the cluster is whole again. */
  reviving: "reviving",
  /** The command that is rotating k3s's credentials. No backup is taken meanwhile. */
  rotating: "rotating",
  /** `adopt` has begun, and no other command may go by the records. */
  adopting: "adopting",
  /** A digest of the files that another tool wrote for the service, and of those that kubekeel would write instead. */
  inherited: (service: string): string => `inherited.${service}`,
  /** The revision that the last restore raised etcd to. */
  raised: "raised",
  /** This cluster was restored onto blank hosts from a backup of that one. Every host has these. */
  ancestor: (clusterId: string): string => `ancestor.${clusterId}`,
  /** The members that this host's etcd was told to found its cluster with. */
  founders: (unit: string): string => `founders.${unit}`,
  /** The name of a host that has left the inventory and is yet to be cleaned, by its address. */
  leaving: (address: string): string => `leaving.${address}`,
  /** The version, then the size, time and path of each file. */
  program: (name: string): string => `program.${name}`,
  /** Where a member's data is, once the inventory has named another directory. */
  store: (unit: string): string => `store.${unit}`,
  /** The files that a member was last healthy with, from the start of its turn until it is healthy again. */
  former: (unit: string): string => `former.${unit}`,
  image: (reference: string): string => `image.${encodeURIComponent(reference)}`,
  /** A digest of the static pod's manifest and of the settings that it was rendered from. */
  pod: (name: string): string => `pod.${name}`,
};

export function formatRecord(record: HostRecord): string {
  return `${JSON.stringify(record, null, 2)}\n`;
}

export function parseRecord(host: string, text: string): HostRecord {
  const unreadable = (cause: string, fix: string): KubekeelError =>
    new KubekeelError({ code: "record-unreadable", host, at: { file: recordPath }, cause, fix });
  const damaged = unreadable("the record is damaged", "delete that file; the next apply writes it again");

  let record: Partial<HostRecord> | null;
  try {
    record = JSON.parse(text);
  } catch {
    throw damaged;
  }
  if (typeof record?.format === "number" && record.format > recordFormat) {
    throw unreadable(`a newer kubekeel wrote this record, in format ${record.format}`, "upgrade kubekeel");
  }
  if (!record?.format || !record.cluster?.id || !Array.isArray(record.layout?.members) || !record.settings)
    throw damaged;
  return record as HostRecord;
}
