import { peersIn } from "../../../../src/cluster/virtual-ip/files.ts";
import { vipPaths, vipUnit } from "../../../../src/cluster/virtual-ip/layout.ts";
import type { Host } from "../host.ts";
import type { Part } from "../parts.ts";

const peersOf = (host: Host) => peersIn({ files: new Map([[vipPaths.config, host.read(vipPaths.config)]]) });

export const units: Part["units"] = {
  [vipUnit]: {
    launch(world, host) {
      const deaf = world
        .all()
        .filter((other) => other.isUp(vipUnit) && other !== host && !peersOf(other).includes(host.address));
      world.breaches.push(...deaf.map(({ name }) => `keepalived on ${host.name} gets no adverts from ${name}`));
      host.update(vipUnit, { phase: "up", loaded: new Map() });
    },
    comeUp: () => true,
  },
};

export const handlers: Part["handlers"] = (run, host) => ({
  "check-vip"() {},
  "await-vip"() {},
  "hand-vip-over": () => run.note("handed the virtual IP over on", host.name),
  "remove-vip"() {
    run.stop(host, vipUnit);
    host.services.delete(vipUnit);
    for (const path of Object.values(vipPaths)) host.files.delete(path);
  },
});

export const commands: Part["commands"] = {
  "vip-peers": ({ world }, hosts) =>
    hosts.split(",").map(
      (name) =>
        `${name}: ${peersOf(world.host(name))
          .map((peer) => world.holderOf(peer)?.name ?? peer)
          .join(" ")}`,
    ),
};
