import { TlsChannel } from "../host/tls-channel.ts";
import type { Keyring } from "../pki/keyring.ts";
import type { KeyPair, Material } from "../pki/material.ts";
import type { Connection } from "../ssh/types.ts";

/** A TLS server, the host that dials it, which is mostly its own, and how to talk to it, as data that a step can carry. */
export interface Endpoint {
  readonly host: string;
  readonly address: string;
  readonly port: number;
  /** For a server on another host, which may be dead. */
  readonly dialSeconds?: number;
  /** The server has no TLS, so the credentials go unused. */
  readonly plaintext?: true;
  readonly authority: Material;
  readonly identity: KeyPair;
}

/** One channel to each server, shared by everything that observes or changes it during a run. */
export class Channels {
  readonly #open = new Map<string, TlsChannel>();
  readonly #connectionTo: (host: string) => Connection;
  readonly #keyring: Keyring;

  constructor(connectionTo: (host: string) => Connection, keyring: Keyring) {
    this.#connectionTo = connectionTo;
    this.#keyring = keyring;
  }

  to({ host, address, port, dialSeconds, plaintext, authority, identity }: Endpoint): TlsChannel {
    const credentials = async (): Promise<{ ca: string; cert: string; key: string }> => {
      const { certificate, key } = await this.#keyring.pair(identity);
      return { ca: await this.#keyring.text(authority), cert: certificate, key };
    };
    const id = `${address}:${port} ${host}`;
    const server = { address, port, dialSeconds, credentials: plaintext ? undefined : credentials };
    const channel = this.#open.get(id) ?? new TlsChannel(this.#connectionTo(host), server);
    this.#open.set(id, channel);
    return channel;
  }

  /** For when the host's connection is replaced. */
  forget(host: string): void {
    for (const [id, channel] of this.#open) {
      if (id.slice(id.indexOf(" ") + 1) !== host) continue;
      channel.close();
      this.#open.delete(id);
    }
  }

  close(): void {
    for (const channel of this.#open.values()) channel.close();
    this.#open.clear();
  }
}
