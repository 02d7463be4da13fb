import type { Host } from "../host.ts";
import type { Part } from "../parts.ts";

const restartDelayMs = 2_000;
const logIn = (folder: string, name = "member") => `${folder}/${name}/wal`;

function setAside(host: Host, folder: string, why: string): void {
  const data = host.etcdData.get(logIn(folder));
  if (!data) return;
  host.etcdData.set(logIn(folder, `member.${why}-${host.etcdData.size}-${data.index}`), data);
  host.etcdData.delete(logIn(folder));
}

export const handlers: Part["handlers"] = (run, host) => ({
  "retire-units": ({ unit }) => run.stop(host, unit),
  "copy-store"({ unit, from, to }) {
    run.demand("command-failed", host.etcdData.has(logIn(from)));
    run.stop(host, unit);
    run.offerKill();
    setAside(host, to, "stale");
    run.offerKill();
    host.etcdData.set(logIn(to), host.etcdData.get(logIn(from)));
    run.note(`copied the data of ${unit} to ${to} on`, host.name);
  },
  "retire-store": ({ from }) => setAside(host, from, "moved"),
  "check-v2-store": () => run.demand("upgrade-refused", !host.files.has("/v2-keys")),
});

/** What systemd shows of a member. One that cannot start is tried again every two seconds. */
export const script: Part["script"] = (world, host, text) => {
  const unit = /^systemctl show -p ActiveState,Job,NRestarts '(.+)'$/.exec(text)?.[1];
  if (!unit) return undefined;
  world.finishStart(host, unit);
  const { phase } = host.service(unit);
  const state = { stopped: "inactive", launched: "activating", starting: "activating", up: "active" }[phase];
  const crashes = phase === "launched" ? Math.floor(world.now / restartDelayMs) : 0;
  return `ActiveState=${state}\nJob=\nNRestarts=${crashes}\n`;
};

export const commands: Part["commands"] = {
  /** The version that each member runs, and the folder of its data. */
  runs: ({ world }, unit = "etcd") =>
    world.all().flatMap((host) => {
      const { process } = host.service(unit);
      if (!host.services.has(unit)) return [];
      return [
        `${host.name}: ${host.isUp(unit) ? `${process.version} in ${process.environment.ETCD_DATA_DIR}` : "down"}`,
      ];
    }),
  /** `has-command HOSTS NAME` */
  "has-command"({ world }, names, command) {
    for (const host of names.split(",").map((name) => world.host(name))) {
      host.quirks = { ...host.quirks, commands: new Set([...host.facts().commands, command]) };
      if (command === "docker") host.put("/etc/systemd/system/docker.service", "[Service]\n");
    }
  },
  /** `copy-store HOST FROM TO`, as a migration by hand leaves it. */
  "copy-store"({ world }, name, from, to) {
    const { etcdData } = world.host(name);
    etcdData.set(logIn(to), etcdData.get(logIn(from)));
  },
  /** The stores on the host's disk. */
  stores: ({ world }, name) =>
    [...world.host(name).etcdData.keys()].map((path) => path.replace(/(-\d+)*\/wal$/, "")).sort(),
};
