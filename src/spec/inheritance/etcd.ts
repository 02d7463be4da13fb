import type { Variables } from "../../inventory/types.ts";
import type { EtcdClusterSpec, EtcdRuntime, Strings } from "../cluster.ts";

interface Pair {
  readonly certificate: string;
  readonly key: string;
}

export interface EtcdInheritance {
  /** The cluster has no TLS, and so no CA. */
  readonly plaintext?: true;
  /** Has `etcd` and its tools. */
  readonly programDir?: string;
  /** How the members' image is tagged for one version. */
  readonly image?: { readonly version: string; readonly tag: string };
  /** Where the other tool keeps the CA. These are kept equal to kubekeel's own files. */
  readonly authority?: { readonly certificates: readonly string[]; readonly keys: readonly string[] };
  /** What the host's API server reaches etcd with. */
  readonly client?: { readonly authorityFile: string; readonly pair: Pair };
  readonly members: Partial<Record<EtcdClusterSpec["name"], InheritedMember>>;
}

export interface InheritedMember {
  readonly unit: string;
  readonly environmentFile: string;
  /** Absent without TLS. */
  readonly tls?: {
    readonly authorityFile: string;
    readonly server: Pair;
    readonly peer: Pair;
    readonly admin: Pair;
  };
  /** The variables that kubekeel has no setting for, those for TLS among them. */
  readonly environment: Strings;
  /** The tuning in which the member for events differs from the main one. */
  readonly tuning?: Strings;
  /** It has run a release whose etcdctl must be told to use the v3 API. */
  readonly wasLegacy?: true;
  /** Its static pod, without the image and the settings. `runtimeDir` has `ctr`. */
  readonly pod?: { readonly path: string; readonly manifest: Variables; readonly runtimeDir?: string };
  /** Only for a member that ran before kubekeel came. */
  readonly origin?: MemberOrigin;
}

export interface MemberOrigin {
  readonly runtime: EtcdRuntime | "host";
  readonly address: string;
  readonly accessAddress: string;
  /** The four `ETCD_*_URLS` that say where it is. They never change. */
  readonly urls: Strings;
  /** The lines of its unit's `[Service]` that kubekeel has no opinion on, such as `User` and `Nice`. */
  readonly service: Readonly<Record<string, readonly string[]>>;
  /** The manifest or configuration file that its settings were in, with its SHA-256. */
  readonly source?: { readonly path: string; readonly digest: string };
}
