import { KubekeelError } from "../../../src/errors.ts";
import { answerApi } from "./api.ts";
import { listenerOn, raftOf } from "./etcd.ts";
import { answerEtcd } from "./etcd-api.ts";
import type { Host } from "./host.ts";
import { firstAnswer } from "./parts.ts";
import type { World } from "./world.ts";

/** In the place of an SSH connection. */
export class ModelConnection {
  /** The inventory's name for it. */
  readonly host: string;
  readonly #world: World;
  readonly #machine: Host;
  readonly #boot: number;

  constructor(world: World, host: string, machine: Host) {
    this.host = host;
    this.#world = world;
    this.#machine = machine;
    this.#boot = machine.boots;
  }

  get machine(): Host {
    if (this.#machine.answersSsh && this.#machine.boots === this.#boot) return this.#machine;
    throw new KubekeelError({ code: "connection-lost", host: this.host, cause: "the connection ended", fix: "" });
  }

  async run(script: string) {
    const stdout = firstAnswer("script", this.#world, this.machine, script);
    if (stdout !== undefined || script.includes("journalctl")) return { status: 0, stdout: stdout ?? "", stderr: "" };
    throw new Error(`the model cannot run this script, so its action needs a handler: ${script.trim().slice(-120)}`);
  }

  request({ address, port }, headers, body: string) {
    const server = this.#world.dial(this.machine, address);
    const member = server && headers[":path"] === "/version" && listenerOn(server, address, port);
    if (member) {
      const { minor } = raftOf(this.#world, server, member.unit);
      return { headers: { ":status": 200 }, body: Buffer.from(JSON.stringify({ etcdcluster: `3.${minor}.0` })) };
    }
    return server ? answerApi(this.#world, server, headers, body) : { silence: "no route to host" };
  }

  callEtcd(endpoint, method: string, request: object) {
    return answerEtcd(this.#world, this.machine, endpoint, method, request);
  }

  prepare(): void {}
  async close(): Promise<void> {}
}
