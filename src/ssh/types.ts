import type { Duplex } from "node:stream";

export interface Login {
  readonly address: string;
  readonly port?: number;
  readonly user?: string;
  readonly password?: string;
  readonly privateKeyFile?: string;
  /** The user's own arguments to `ssh`. They beat kubekeel's. */
  readonly sshArgs: readonly string[];
}

export interface Target extends Login {
  /** The inventory's name for the host, which errors carry. */
  readonly name: string;
  /** The host is this machine: no SSH. */
  readonly local: boolean;
  readonly bastion?: Login;
  /** Whether a login that is not root may use sudo. */
  readonly become: boolean;
  readonly becomePassword?: string;
  readonly sshExecutable?: string;
  readonly connectTimeoutSeconds?: number;
}

export interface RunResult {
  readonly status: number;
  readonly stdout: string;
  readonly stderr: string;
}

export interface RunOptions {
  readonly signal?: AbortSignal;
  /** After this long the call fails with `timed-out`. Default: no limit. */
  readonly timeoutMs?: number;
}

export interface OpenOptions extends Pick<RunOptions, "signal"> {
  /** Is given all of standard error, up to five seconds late. `ended` has only its end. */
  readonly onStderr?: (text: string) => void;
}

export interface TunnelOptions extends RunOptions {
  /** How long the host waits for the other end, however slow the link to the host itself is. Default: the kernel's. */
  readonly dialSeconds?: number;
}

/** A running script whose standard input and output are the two sides of `stream`. */
export interface Session {
  readonly stream: Duplex;
  /** Settles when the script has ended; rejects only with `connection-lost` or on abort. */
  readonly ended: Promise<Omit<RunResult, "stdout">>;
}

/**
 * One SSH connection. Scripts run in bash as root, with `set -euo pipefail`, umask 022, `LC_ALL=C` and a fixed `PATH`.
 * They travel on standard input, so they may hold secrets. Calls may overlap.
 */
export interface Connection {
  readonly host: string;
  /** Runs a script with no input. A failing script resolves, with its status. */
  run(script: string, options?: RunOptions): Promise<RunResult>;
  open(script: string, options?: OpenOptions): Promise<Session>;
  /** A TCP connection made from the host. It needs no forwarding from sshd, and rejects if nothing listens. */
  tunnel(address: string, port: number, options?: TunnelOptions): Promise<Duplex>;
  /** Starts this many sessions in the background, for `open` or `tunnel` calls that are about to come. */
  prepare(sessions: number): void;
  close(): Promise<void>;
}
