import { forksWithin, mostProcesses, openFileLimit } from "./allowance.ts";
import { type Bastion, connectBastion, forHost } from "./bastion.ts";
import { startClient } from "./client.ts";
import { PooledConnection } from "./connection.ts";
import { Handshakes } from "./handshakes.ts";
import { within } from "./interrupt.ts";
import { logIn, loginScriptFor } from "./login.ts";
import { ShellPool } from "./pool.ts";
import { sh } from "./quote.ts";
import type { Shell } from "./shell.ts";
import type { Connection, Login, Target } from "./types.ts";
import { type Environment, Workspace } from "./workspace.ts";

export interface ConnectorOptions {
  /** The environment of `ssh`. Default, and when it is empty: this process's. */
  readonly env?: Environment;
  /** Ends the attempts to connect. Connections that stand stay usable, so that a run can stop cleanly. */
  readonly signal?: AbortSignal;
}

export interface Connector {
  /** Refuses if so many sessions cannot stay open. Otherwise says how many hosts, of `forks`, there is room to work on. */
  reserve(sessions: number, forks: number): number;
  connect(target: Target): Promise<Connection>;
  /** Closes every connection, and removes the connector's files. */
  close(): Promise<void>;
}

export function openConnector(options: ConnectorOptions = {}): Connector {
  return new SshConnector(options);
}

class SshConnector implements Connector {
  readonly #options: ConnectorOptions;
  readonly #closing = new AbortController();
  readonly #signal: AbortSignal;
  readonly #handshakes = new Handshakes();
  readonly #bastions = new Map<string, Promise<Bastion>>();
  readonly #pools: ShellPool[] = [];
  readonly #fileLimit = openFileLimit();
  #workspace: Workspace | undefined;

  constructor(options: ConnectorOptions) {
    this.#options = options;
    this.#signal = AbortSignal.any([this.#closing.signal, ...(options.signal ? [options.signal] : [])]);
  }

  reserve(sessions: number, forks: number): number {
    return forksWithin(this.#fileLimit, sessions, forks);
  }

  connect(target: Target): Promise<Connection> {
    return within(target.name, { signal: this.#signal }, async (signal) => {
      this.#workspace ??= new Workspace(this.#options.env ?? {}, mostProcesses(this.#fileLimit));
      const pool = target.local
        ? await connectLocally(this.#workspace, target, signal)
        : await this.#connectRemotely(this.#workspace, target, signal);
      this.#pools.push(pool);
      return new PooledConnection(target.name, pool);
    });
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await Promise.all(this.#pools.map((pool) => pool.close()));
    await this.#workspace?.close();
  }

  async #connectRemotely(workspace: Workspace, target: Target, signal: AbortSignal): Promise<ShellPool> {
    const bastion = target.bastion && (await this.#bastion(workspace, target, target.bastion, signal));
    const shared = {
      login: target,
      command: sh`/bin/sh -c ${loginScriptFor(target)}`,
      preferred: bastion ? [`ProxyCommand=${bastion.proxyCommand}`] : [],
      controlPath: workspace.newPath(),
    };
    const startShell = async (master: boolean, until: AbortSignal): Promise<Shell> =>
      logIn(await startClient(workspace, target, { ...shared, master }), target, until);

    const first = await this.#handshakes.attempt(() => startShell(true, signal), signal);
    // These need a handshake only past MaxSessions, so they do not queue behind other hosts'.
    const further = new Handshakes();
    return new ShellPool(
      first,
      (until) => further.attempt(() => startShell(false, until), until),
      () => workspace.isCrowded,
    );
  }

  async #bastion(workspace: Workspace, target: Target, login: Login, signal: AbortSignal): Promise<Bastion> {
    const key = JSON.stringify([login.address, login.port, login.user, login.privateKeyFile, login.sshArgs]);
    let bastion = this.#bastions.get(key);
    if (!bastion) {
      // A refusal is remembered too: a wrong password tried once for each host could lock the account.
      bastion = this.#handshakes.attempt(() => connectBastion(workspace, target, login, signal), signal);
      this.#bastions.set(key, bastion);
      bastion.then(
        ({ exited }) => exited.then(() => this.#bastions.delete(key)),
        () => {},
      );
    }
    return bastion.catch((error: unknown) => {
      throw forHost(error, target.name);
    });
  }
}

async function connectLocally(workspace: Workspace, target: Target, signal: AbortSignal): Promise<ShellPool> {
  const startShell = async (until: AbortSignal): Promise<Shell> => {
    const child = await workspace.start("/bin/sh", ["-c", loginScriptFor(target)]);
    return logIn({ ...child, log: () => "" }, target, until);
  };
  return new ShellPool(await startShell(signal), startShell, () => workspace.isCrowded);
}
