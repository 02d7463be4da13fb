import { KubekeelError } from "../errors.ts";

export interface LabOptions {
  /** Labs with different names run side by side. Default: `default`. */
  readonly name?: string;
  /** For `PATH`, `HOME`, `XDG_*` and proxies. Default: none, as the library reads no environment. */
  readonly env?: Readonly<Record<string, string | undefined>>;
  readonly signal?: AbortSignal;
}

export interface LabDownOptions extends LabOptions {
  /** Holds the lab's inventory, keys and disks. Default: `kubekeel/labs/NAME` in `env.XDG_STATE_HOME`, or in `~/.local/state`. */
  readonly directory?: string;
  /** Gets one short line as each stage begins. Default: the library is silent. */
  readonly onProgress?: (message: string) => void;
}

export interface LabUpOptions extends LabDownOptions {
  /** Default: 3, or none when only `etcdHosts` is given. */
  readonly controlPlanes?: number;
  /** Default: 2, or none when there is no control-plane host. */
  readonly workers?: number;
  /** Hosts that run only etcd. With none, the control-plane hosts run it. Default: none. */
  readonly etcdHosts?: number;
  /** The releases that the mirror holds. The inventory names the first. Default: 1.34.3. */
  readonly kubernetesVersions?: readonly string[];
  /** Default: `kubekeel` in `env.XDG_CACHE_HOME`, or in `~/.cache`. */
  readonly cacheDir?: string;
}

export interface LabReport {
  readonly name: string;
  readonly directory: string;
  /** For `-i`. */
  readonly inventory: string;
  /** For `--mirror`. */
  readonly mirror: string;
  /** For `ssh -F`: with it, `ssh HOST` logs in. */
  readonly sshConfig: string;
  readonly hosts: readonly {
    readonly name: string;
    readonly address: string;
    readonly roles: readonly ("etcd" | "control-plane" | "worker")[];
  }[];
}

const unfinished = () =>
  new KubekeelError({ code: "lab-unavailable", cause: "this build has no lab", fix: "use a later build" });

/** Starts disposable local hosts and writes their inventory. Hosts that already run are left as they are. */
export async function labUp(_options: LabUpOptions = {}): Promise<LabReport> {
  throw unfinished();
}

/** Ends the lab's hosts and deletes their disks. Resolves to whether there was such a lab. */
export async function labDown(_options: LabDownOptions = {}): Promise<boolean> {
  throw unfinished();
}

/** Runs a command on the hosts' network, with this process's standard streams. Resolves to its exit status. */
export async function labRun(_command: readonly string[], _options: LabOptions = {}): Promise<number> {
  throw unfinished();
}
