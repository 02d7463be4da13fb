// What every node runs, servers too: it gets a kubelet's certificate from a server, and registers with it.
import { randomBytes } from "node:crypto";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { type Api, apiAt, StatusError, trustServer } from "./https.ts";
import { type Machine, readIfThere, remembered, write } from "./machine.ts";
import { runNode } from "./node.ts";
import { log, notifyReady, repeat, until } from "./process.ts";

const passwordFile = "/etc/rancher/node/password";

/** The servers that an agent knows. It remembers them across restarts, for as long as `server` stays the same. */
class Balancer {
  readonly #file: string;
  readonly #registration: string;
  #servers: string[] = [];

  constructor({ dataDir }: Machine, registration: string) {
    this.#file = join(dataDir, "agent/etc/k3s-agent-load-balancer.json");
    this.#registration = registration;
    const kept = JSON.parse(readIfThere(this.#file) ?? "{}");
    this.#know(kept.ServerURL === registration ? kept.ServerAddresses : []);
  }

  update(addresses: readonly string[]): void {
    const text = JSON.stringify({ ServerURL: this.#registration, ServerAddresses: addresses });
    if (addresses.length === 0 || text === readIfThere(this.#file)) return;
    write(this.#file, text);
    this.#know(addresses);
  }

  /** A server that cannot be reached goes to the back. */
  async use<T>(work: (server: string) => Promise<T>): Promise<T> {
    const [server = this.#registration] = this.#servers;
    try {
      return await work(server);
    } catch (error) {
      const hasAnswered = error instanceof StatusError && error.status < 500;
      if (!hasAnswered) this.#servers = [...this.#servers.filter((other) => other !== server), server];
      throw error;
    }
  }

  #know(addresses: readonly string[]): void {
    this.#servers = [...addresses.map((address) => `https://${address}`), this.#registration];
  }
}

export async function runAgent(machine: Machine): Promise<void> {
  if (!machine.token) throw new Error("--token is required");
  if (!machine.settings.text("server")) throw new Error("--server is required");
  const balancer = new Balancer(machine, machine.settings.text("server"));
  await joinAsNode(machine, machine.token, (work) => balancer.use(work));
  log("info", "k3s agent is up and running");
  notifyReady();
  repeat("Failed to get the servers' addresses", 2_000, () =>
    balancer.use(async (server) => {
      const supervisor = await trustServer(server, machine.token, "node");
      balancer.update(JSON.parse(await supervisor("/v1-k3s/apiservers")));
    }),
  );
}

type Through = <T>(work: (server: string) => Promise<T>) => Promise<T>;

/** No refusal is fatal: a node with a wrong token or password keeps asking. */
export async function joinAsNode(machine: Machine, token: string, through: Through): Promise<void> {
  prepareRuntime(machine);
  const password = remembered(passwordFile, () => `${randomBytes(16).toString("hex")}\n`).trim();
  const ask = async (server: string) => {
    const supervisor = await trustServer(server, token, "node");
    const config = JSON.parse(await supervisor("/v1-k3s/config"));
    const identity = { "k3s-Node-Name": machine.name, "k3s-Node-Password": password };
    const pair = await supervisor("/v1-k3s/client-kubelet.crt", identity).catch((error) => {
      if (error.status !== 403) throw error;
      throw new Error(`Node password rejected, duplicate hostname or contents of '${passwordFile}' may not match`);
    });
    const [cert = "", key = ""] = pair.split(/(?=-----BEGIN EC PRIVATE KEY)/);
    const [ca, clientCa] = [await supervisor("/v1-k3s/server-ca.crt"), await supervisor("/v1-k3s/client-ca.crt")];
    return { config, clientCa, credentials: { ca, cert, key } };
  };
  const waiting = "Waiting to retrieve agent configuration; server is not ready";
  const { config, clientCa, credentials } = await until(waiting, () => through(ask), 1_000);

  const files = {
    "server-ca.crt": credentials.ca,
    "client-ca.crt": clientCa,
    "client-kubelet.crt": credentials.cert,
    "client-kubelet.key": credentials.key,
  };
  for (const [file, content] of Object.entries(files)) write(join(machine.dataDir, "agent", file), content);
  const api: Api = (...call) => through((server) => apiAt(server, credentials)(...call));
  await runNode(machine, api, config["flannel-backend"] !== "none");
}

/** There is no containerd, but what would stop it from starting stops this too. */
function prepareRuntime({ dataDir, settings }: Machine): void {
  const registries = settings.text("private-registry") || "/etc/rancher/k3s/registries.yaml";
  if (parse(readIfThere(registries) ?? "")) log("info", `Using private registry config file at ${registries}`);
  const images = join(dataDir, "agent/images");
  for (const file of existsSync(images) ? readdirSync(images) : []) {
    log("info", `Importing images from ${join(images, file)}`);
  }
}
