import { setMaxListeners } from "node:events";
import pLimit, { type LimitFunction } from "p-limit";
import { defaultCacheDir } from "../artifacts/cache-dir.ts";
import type { StoreOptions } from "../artifacts/store.ts";
import { Channels } from "../engine/channels.ts";
import type { EventListener } from "../engine/events.ts";
import { type Lock, lockHost } from "../engine/lock.ts";
import { KubekeelError, type Problem, problemsOf } from "../errors.ts";
import { gatherFacts, type HostFacts } from "../host/facts.ts";
import { readFile } from "../host/script.ts";
import { Keyring } from "../pki/keyring.ts";
import type { ClusterSource } from "../spec/read.ts";
import { type Connector, openConnector } from "../ssh/connect.ts";
import type { Connection, Target } from "../ssh/types.ts";

export interface FleetOptions {
  readonly source: ClusterSource;
  /** The hosts within `--limit`. All are observed; only these are changed. */
  readonly chosen: ReadonlySet<string>;
  /** As `--prune`. */
  readonly prune?: boolean;
  /** As `--mirror`, a directory by its whole path. */
  readonly mirror?: string;
  readonly cacheDir?: string;
  readonly forks: number;
  readonly emit: EventListener;
  readonly env?: Readonly<Record<string, string | undefined>>;
  readonly signal?: AbortSignal;
}

export interface Survey {
  /** Of the hosts that answered, sorted by name. */
  readonly facts: ReadonlyMap<string, HostFacts>;
  /** Why each of the others did not. */
  readonly failures: readonly Problem[];
}

export interface Visit {
  /** Absent if the host could not be reached, or was not accepted. */
  readonly facts?: HostFacts;
  /** Why it could not be reached. */
  readonly failure?: string;
}

/** The connections of one run, and all that hangs on them. */
export class Fleet {
  readonly source: ClusterSource;
  readonly chosen: ReadonlySet<string>;
  readonly prune: boolean;
  readonly downloads: Omit<StoreOptions, "rewrites">;
  readonly emit: EventListener;
  /** Aborts when the caller cancels, or a lock is lost. */
  readonly signal: AbortSignal;
  readonly keyring = new Keyring((host, path) => readFile(this.connectionTo(host), path));
  readonly channels = new Channels((host) => this.connectionTo(host), this.keyring);

  readonly #connector: Connector;
  readonly #connections = new Map<string, Connection>();
  readonly #locks = new Map<string, Lock & { readonly holder: string }>();
  readonly #lockLost = new AbortController();
  readonly #limit: LimitFunction;

  constructor({ source, chosen, prune = false, mirror, cacheDir, forks, emit, env = {}, signal }: FleetOptions) {
    this.source = source;
    this.chosen = chosen;
    this.prune = prune;
    this.emit = emit;
    this.signal = AbortSignal.any([this.#lockLost.signal, ...(signal ? [signal] : [])]);
    setMaxListeners(0, this.signal);
    this.downloads = {
      mirror,
      env,
      cacheDir: cacheDir ?? defaultCacheDir(env),
      signal: this.signal,
      unpacked: {},
      onProgress: (progress) => emit({ type: "download", ...progress }),
    };
    this.#connector = openConnector({ env, signal: this.signal });
    this.#limit = pLimit(forks);
  }

  /** As asked for, or fewer where the open-file limit leaves no room for so many. */
  get forks(): number {
    return this.#limit.concurrency;
  }

  /**
   * Connects to every host and gathers its facts. With a `holder`, each is locked first, so that the facts stay true.
   * A later survey keeps the connections and locks, and forgets the keys and TLS sessions of the stage before.
   */
  async survey(holder?: string, only?: ReadonlySet<string>): Promise<Survey> {
    this.keyring.clear();
    this.channels.close();
    const targets = this.source
      .targets()
      .filter(({ name }) => only?.has(name) ?? true)
      .sort((a, b) => (a.name < b.name ? -1 : 1));
    // A lock has a session of its own.
    this.#limit.concurrency = this.#connector.reserve(targets.length * (holder ? 2 : 1), this.forks);
    this.emit({ type: "connecting", hosts: targets.map(({ name }) => name) });
    const outcomes = await this.each(targets, (target) =>
      this.#meet(target, holder).then(
        (facts) => ({ known: [[target.name, facts] as const], failures: [] }),
        async (error: unknown) => {
          await this.drop(target.name);
          return { known: [], failures: problemsOf(error, target.name) };
        },
      ),
    );
    this.signal.throwIfAborted();
    return {
      facts: new Map(outcomes.flatMap(({ known }) => known)),
      failures: outcomes.flatMap(({ failures }) => failures),
    };
  }

  async #meet(target: Target, holder: string | undefined): Promise<HostFacts> {
    const kept = this.#connections.get(target.name);
    const connection = kept ?? (await this.#connector.connect(target));
    this.#connections.set(target.name, connection);
    if (holder && !this.#locks.has(target.name)) await this.#lock(connection, holder);
    const facts = await gatherFacts(connection, { signal: this.signal });
    // Each server on the host will be asked through a tunnel. Their sessions start while the files are read and judged.
    const { members = [], node } = facts.record?.layout ?? {};
    if (!kept) connection.prepare(members.length + Number(node?.controlPlane ?? 0));
    this.emit({ type: "observed", host: target.name });
    return facts;
  }

  /** A host outside the inventory. It is locked and kept only if its facts are accepted; a failure is no error. */
  async visit(target: Target, accepts: (facts: HostFacts) => boolean, holder?: string): Promise<Visit> {
    try {
      const connection = this.#connections.get(target.name) ?? (await this.#connector.connect(target));
      const facts = await gatherFacts(connection, { signal: this.signal });
      if (!accepts(facts)) return {};
      if (holder && !this.#locks.has(target.name)) await this.#lock(connection, holder);
      this.#connections.set(target.name, connection);
      return { facts };
    } catch (error) {
      this.signal.throwIfAborted();
      if (error instanceof KubekeelError) return { failure: error.problems[0].cause };
      throw error;
    }
  }

  async #lock(connection: Connection, holder: string): Promise<void> {
    const lock = await lockHost(connection, holder, this.signal, (error) => this.#lockLost.abort(error));
    this.#locks.set(connection.host, { ...lock, holder });
  }

  /** For a host that the run does without: when its connection ends, that must not stop the others. */
  async drop(host: string): Promise<void> {
    this.unlock(host);
    this.#locks.delete(host);
    await this.#connections.get(host)?.close();
    this.#connections.delete(host);
  }

  /** For a host that is about to go down: losing its connection no longer stops the run. */
  unlock(host: string): void {
    this.#locks.get(host)?.release();
  }

  async relock(host: string): Promise<void> {
    const former = this.#locks.get(host);
    if (former) await this.#lock(this.connectionTo(host), former.holder);
  }

  /** Replaces the connection to an unlocked host. */
  async reconnect(host: string): Promise<Connection> {
    await this.connectionTo(host).close();
    const target = this.source.targets().find(({ name }) => name === host);
    if (target) this.#connections.set(host, await this.#connector.connect(target));
    this.channels.forget(host);
    return this.connectionTo(host);
  }

  /** Does the work for all items, `forks` at a time. */
  each<T, R>(items: readonly T[], work: (item: T) => Promise<R>): Promise<R[]> {
    return Promise.all(items.map((item) => this.#limit(work, item)));
  }

  connectionTo(host: string): Connection {
    const connection = this.#connections.get(host);
    if (connection) return connection;
    throw new KubekeelError({
      code: "host-unreachable",
      host,
      cause: "there is no connection",
      fix: "run the command again",
    });
  }

  async close(): Promise<void> {
    this.channels.close();
    for (const lock of this.#locks.values()) lock.release();
    await this.#connector.close();
  }
}
