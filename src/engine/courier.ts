import type { Artifact } from "../artifacts/catalogue.ts";
import { chunksOf } from "../artifacts/chunks.ts";
import type { Store, StoredFile } from "../artifacts/store.ts";
import { KubekeelError, type Problem } from "../errors.ts";
import { clearDepot, type DepotServer, depotPath, fetchToDepot, sendToDepot, serveDepot } from "../host/depot.ts";
import type { Feed } from "../host/upload.ts";
import type { HostSpec, TransferSpec } from "../spec/cluster.ts";
import { unlessAborted } from "../ssh/interrupt.ts";
import type { Connection } from "../ssh/types.ts";

export interface Routes extends TransferSpec {
  readonly hosts: readonly Pick<HostSpec, "name" | "address" | "accessAddress" | "proxyEnvironment">[];
}

export interface CourierOptions {
  readonly store: Store;
  /** Without them, each host is sent each file. */
  readonly routes?: Routes;
  /** By a file's digest, the hosts that will ask for it. */
  readonly demand: ReadonlyMap<string, ReadonlySet<string>>;
  /** How many hosts are worked on at once. */
  readonly forks: number;
  readonly warn: (problem: Problem) => void;
}

/** Below this, the round trips of a detour cost more than sending the file again. */
const largeBytes = 4 << 20;
const fetchesPerServer = 4;
/** A host that has failed with so many peers is sent its files, and so is every host once so many have failed and none succeeded. */
const mostMisses = 2;
/** A detour is given up if it is slower than a host's share of the operator's link, taken to be no faster than this. */
const fairBytesPerSecond = 2 << 20;

interface Station {
  readonly spec: Routes["hosts"][number];
  readonly connection: Connection;
  /** The peers that it could not fetch from. */
  readonly missed: Set<Station>;
  server?: Promise<DepotServer | undefined>;
  /** The fetches that it is serving. */
  load: number;
}

interface Parcel extends StoredFile {
  /** The hosts that have yet to get it. */
  readonly awaited: Set<string>;
  readonly holders: Set<Station>;
  /** How many hosts are receiving it now, to hold it. */
  arriving: number;
}

/**
 * Brings files to hosts. A large one reaches one host, from its source or else from this machine, and spreads from host to
 * host. Whatever fails on such a detour, the file is sent over SSH instead.
 */
export class Courier {
  readonly #options: CourierOptions;
  readonly #specs: ReadonlyMap<string, Station["spec"]>;
  readonly #stations = new Map<string, Station>();
  readonly #parcels = new Map<string, Parcel>();
  /** The download sites that a host could not fetch from. */
  readonly #closedSites = new Set<string>();
  readonly #relays = { made: 0, failed: 0 };
  #uplinkBytesPerSecond = Number.POSITIVE_INFINITY;
  #waiting: (() => void)[] = [];

  constructor(options: CourierOptions) {
    this.#options = options;
    this.#specs = new Map(options.routes?.hosts.map((spec) => [spec.name, spec]));
  }

  async deliver(
    artifact: Artifact,
    { connection, signal }: { readonly connection: Connection; readonly signal: AbortSignal },
    use: (feed: Feed & { readonly size: number }) => Promise<void>,
  ): Promise<void> {
    const file = await this.#options.store.fetch(artifact);
    const { size, digest } = file;
    const station = size >= largeBytes ? this.#stationOf(connection) : undefined;
    const parcel = this.#parcelOf(file);
    const isInDepot = station !== undefined && (await this.#bring(parcel, station, signal));
    parcel.awaited.delete(connection.host);
    if (!station || !isInDepot) return use({ size, input: chunksOf(file.path) });

    await use({ size, path: depotPath(digest) });
    // A holder may be serving it still, and an open file outlives its name.
    if (parcel.awaited.size === 0) parcel.holders.delete(station);
    if (!parcel.holders.has(station)) await clearDepot(connection, digest);
  }

  /** Leaves nothing on the hosts. */
  async close(): Promise<void> {
    const closing = [...this.#stations.values()].map(async ({ server, connection }) => {
      (await server)?.stop();
      await clearDepot(connection);
    });
    await Promise.allSettled(closing);
  }

  /** False if the file is best sent straight to its use. */
  async #bring(parcel: Parcel, station: Station, signal: AbortSignal): Promise<boolean> {
    while (this.#mayRelay(station)) {
      if (parcel.holders.has(station)) return true;
      const holders = [...parcel.holders].filter((one) => !station.missed.has(one));
      const [idlest] = holders.sort((a, b) => a.load - b.load);
      if (!idlest && parcel.arriving === 0) break;
      if (idlest && idlest.load < fetchesPerServer) {
        if (await this.#receive(parcel, station, () => this.#fromPeer(parcel, station, idlest, signal))) return true;
      } else {
        await unlessAborted(new Promise<void>((wake) => this.#waiting.push(wake)), signal);
      }
    }
    return this.#receive(
      parcel,
      station,
      async (isToHold) =>
        (await this.#fromSource(parcel, station, signal)) || (isToHold && this.#fromOperator(parcel, station, signal)),
    );
  }

  async #receive(
    parcel: Parcel,
    station: Station,
    transfer: (isToHold: boolean) => Promise<boolean>,
  ): Promise<boolean> {
    const isWanted = this.#isToHold(parcel, station);
    if (isWanted) parcel.arriving += 1;
    try {
      const serving = isWanted && this.#serve(station);
      const [hasIt, serves] = await Promise.all([transfer(isWanted), serving]);
      if (hasIt && serves) parcel.holders.add(station);
      return hasIt;
    } finally {
      if (isWanted) parcel.arriving -= 1;
      for (const wake of this.#waiting.splice(0)) wake();
    }
  }

  /** While more hosts ask for the file than its holders can serve at once. Each server is a session until the run ends. */
  #isToHold({ awaited, holders, arriving }: Parcel, station: Station): boolean {
    const { forks } = this.#options;
    const asking = Math.min(forks, awaited.size - Number(awaited.has(station.spec.name)));
    const sources = holders.size + arriving;
    const servers = [...this.#stations.values()].filter(({ server }) => server).length;
    const hasRoom = sources === 0 || station.server !== undefined || servers * fetchesPerServer < forks;
    return this.#mayRelay(station) && hasRoom && asking > sources * fetchesPerServer;
  }

  async #serve(station: Station): Promise<boolean> {
    const place = { address: station.spec.address, port: this.#options.routes?.relayPort ?? 0 };
    station.server ??= serveDepot(station.connection, place).then((server) => {
      if (!server) this.#noteFailure(`${station.spec.name} cannot listen`);
      return server;
    });
    return (await station.server) !== undefined;
  }

  async #fromPeer(parcel: Parcel, station: Station, holder: Station, signal: AbortSignal): Promise<boolean> {
    const url = `http://${holder.spec.accessAddress}:${this.#options.routes?.relayPort}/${parcel.digest}`;
    holder.load += 1;
    const hasIt = await this.#fetch(parcel, station, { url, environment: { NO_PROXY: "*" } }, signal).finally(() => {
      holder.load -= 1;
    });
    if (hasIt) {
      this.#relays.made += 1;
    } else {
      station.missed.add(holder);
      this.#noteFailure(`${station.spec.name} cannot fetch from ${holder.spec.name}`);
    }
    return hasIt;
  }

  async #fromSource(parcel: Parcel, station: Station, signal: AbortSignal): Promise<boolean> {
    const { url } = parcel;
    if (!url || !this.#options.routes?.hostsDownload || this.#closedSites.has(new URL(url).origin)) return false;
    const hasIt = await this.#fetch(parcel, station, { url, environment: station.spec.proxyEnvironment }, signal);
    if (!hasIt) this.#closedSites.add(new URL(url).origin);
    return hasIt;
  }

  /** A depot may lack the room that the file's own place has. */
  async #fromOperator({ path, size, digest }: Parcel, { connection }: Station, signal: AbortSignal): Promise<boolean> {
    const started = performance.now();
    try {
      await sendToDepot(connection, digest, chunksOf(path), { signal });
    } catch (error) {
      if (error instanceof KubekeelError && ["disk-full", "command-failed"].includes(error.code)) return false;
      throw error;
    }
    this.#uplinkBytesPerSecond = (size * 1000) / (performance.now() - started);
    return true;
  }

  #fetch(
    { digest, size, awaited }: Parcel,
    { connection }: Station,
    from: { readonly url: string; readonly environment: Station["spec"]["proxyEnvironment"] },
    signal: AbortSignal,
  ): Promise<boolean> {
    const sharers = Math.max(1, Math.min(awaited.size, this.#options.forks));
    const leastBytesPerSecond = Math.min(fairBytesPerSecond, this.#uplinkBytesPerSecond) / sharers;
    return fetchToDepot(connection, { ...from, digest, size, leastBytesPerSecond }, { signal });
  }

  #mayRelay({ missed }: Station): boolean {
    const { made, failed } = this.#relays;
    return Boolean(this.#options.routes?.relayPort) && missed.size < mostMisses && (made > 0 || failed < mostMisses);
  }

  #noteFailure(what: string): void {
    this.#relays.failed += 1;
    if (this.#relays.failed > 1) return;
    this.#options.warn({
      code: "peer-unreachable",
      cause: `${what} on port ${this.#options.routes?.relayPort}, so large files may be sent to each host from here`,
      fix: "open that port between the hosts, or set kubekeel_relay_port to another, or to 0 for none",
    });
  }

  #stationOf(connection: Connection): Station | undefined {
    const spec = this.#specs.get(connection.host);
    if (spec && !this.#stations.has(spec.name)) {
      this.#stations.set(spec.name, { spec, connection, missed: new Set(), load: 0 });
    }
    return this.#stations.get(connection.host);
  }

  #parcelOf(file: StoredFile): Parcel {
    const awaited = this.#options.demand.get(file.digest);
    const parcel = this.#parcels.get(file.digest) ?? {
      ...file,
      awaited: new Set(awaited),
      holders: new Set(),
      arriving: 0,
    };
    this.#parcels.set(file.digest, parcel);
    return parcel;
  }
}
