// What a cluster keeps of the tool that built it. Each host's record has its own share.

import type { Variables } from "../inventory/types.ts";
import type { EtcdInheritance } from "./inheritance/etcd.ts";
import type { K3sInheritance } from "./inheritance/k3s.ts";
import type { NodeInheritance } from "./inheritance/node.ts";

export interface Inheritance {
  /** Stand in for the defaults, where this host ran otherwise than most. */
  readonly settings: Variables;
  readonly etcd?: EtcdInheritance;
  readonly node?: NodeInheritance;
  readonly k3s?: K3sInheritance;
}

/** By host. Empty for a cluster that kubekeel built. */
export type Inheritances = ReadonlyMap<string, Inheritance>;
