import type { Variables } from "../inventory/types.ts";
import type { Strings, Taint } from "./cluster.ts";

/** What the inventory asks of k3s. */
export interface K3sSpec {
  /** Always a release, as `1.34.3+k3s1`: a channel has been resolved, or the cluster remembers what it led to. */
  readonly version: string;
  /** Servers and agents, sorted by host. */
  readonly nodes: readonly K3sNodeSpec[];
  /** Secret: a bare password, or `K10<CA hash>::server:<password>`. Without it, the servers' own counts. */
  readonly token?: string;
  /** Secret: what agents join with, where that differs from `token`. */
  readonly agentToken?: string;
  readonly httpsPort: number;
  /**
   * The fixed address to join through, such as a balancer or a virtual IP, which may be down until the cluster runs.
   * Never a server's own address: an inventory that names one means "any server".
   */
  readonly registration?: { readonly address: string; readonly port: number };
  readonly datastore: K3sDatastore;
  readonly podSubnet: string;
  readonly serviceSubnet: string;
  readonly dnsDomain: string;
  /** With `flannel-backend: none`, no node turns Ready until someone installs a network plugin. */
  readonly flannelOff: boolean;
  /** For every server's `<dataDir>/server/manifests`, sorted by name. They may hold secrets. */
  readonly manifests: readonly { readonly name: string; readonly content: string }[];
  /** Whether every node gets the release's image archive in `<dataDir>/agent/images` before k3s starts. */
  readonly airgap: boolean;
}

export type K3sDatastore =
  | { readonly kind: "sqlite" }
  | { readonly kind: "embedded-etcd" }
  /** The cluster in `ClusterSpec.etcd`, whose clients the servers are. */
  | { readonly kind: "own-etcd" }
  | {
      readonly kind: "outside";
      /** Secret, as it may hold a password. */
      readonly endpoint: string;
      /** Paths on the servers, where the operator has put them. */
      readonly caFile?: string;
      readonly certFile?: string;
      readonly keyFile?: string;
    };

export interface K3sNodeSpec {
  readonly host: string;
  /** The Node object's name. Empty if it follows from the facts of a host that did not answer. */
  readonly name: string;
  readonly role: "server" | "agent";
  /** `k3s_primary_control_node`. At most one server has it, and it matters only to the first start. */
  readonly primary: boolean;
  /** The first `node-ip`, which is also the host's `address`. */
  readonly address: string;
  /**
   * The whole `config.yaml`, with `node-name`, `node-ip`, `data-dir` and, for a server, `tls-san` and
   * `https-listen-port` filled in; it may hold secrets. It never has the keys that follow from the cluster's state:
   * `cluster-init`, `server`, `token`, `token-file`, `agent-token`, `agent-token-file` and `datastore-*`.
   */
  readonly config: Variables;
  /** For the unit's environment file, the proxy included; it may hold secrets. */
  readonly environment: Strings;
  /** As in `config`. k3s applies them only when the node first registers. */
  readonly labels: Strings;
  readonly taints: readonly Taint[];
  /** Where `k3s` and the links to it go; the host's `binDir`. */
  readonly installDir: string;
  readonly dataDir: string;
  readonly configFile: string;
  /** `k3s` or `k3s-agent`, without `.service`. */
  readonly unit: string;
  /** More lines for the unit, in systemd's own syntax, each after the unit's usual ones. */
  readonly unitSettings: readonly {
    readonly section: "Unit" | "Service";
    readonly key: string;
    readonly value: string;
  }[];
  /** The content of `registries.yaml`; it may hold secrets. */
  readonly registries?: Variables;
}
