import { finished } from "../../../../src/engine/action.ts";
import { KubekeelError } from "../../../../src/errors.ts";
import { k3sHandlers } from "../../../../src/k3s/actions/handlers.ts";
import { k3sRotationPath } from "../../../../src/k3s/rotation/state.ts";
import { dataOf, raftOf } from "../etcd.ts";
import type { Host } from "../host.ts";
import { clustersOf, loseData, moveAside, pathsIn } from "../k3s/datastore.ts";
import * as nodes from "../k3s/nodes.ts";
import { prepareTls } from "../k3s/secrets.ts";
import { k3sOn, k3sUnits } from "../k3s/unit.ts";
import type { Part } from "../parts.ts";
import { documentsOf } from "../services.ts";

const configFile = "/etc/rancher/k3s/config.yaml";

export const prepare: Part["prepare"] = async ({ distribution }) =>
  void (distribution === "k3s" && (await prepareTls()));

export const units: Part["units"] = Object.fromEntries(
  k3sUnits.map((unit) => [unit, { launch: nodes.launch, comeUp: nodes.comeUp }]),
);

export const { apiHealth, isReporting, reconcile } = nodes;

const exists = (host: Host, path = "") => host.files.has(path) || host.etcdData.has(path);

export const handlers: Part["handlers"] = (run, host) => ({
  ...k3sHandlers,
  "clear-k3s"({ unit, unless, aside }) {
    if (exists(host, unless)) return finished;
    run.stop(host, unit);
    for (const path of aside) {
      run.offerKill();
      moveAside(host, path);
    }
    if (aside.length > 0) run.note("set k3s's data aside on", host.name);
    return undefined;
  },
  "save-k3s"({ k3s, member }) {
    run.demand("snapshot-failed", member ? host.isUp(k3s.unit) : host.files.has(pathsIn(k3s.dataDir).sqlite));
    run.rules.snapshots.add("k3s");
  },
  "remove-k3s"({ k3s: { unit, dataDir }, keepsData }) {
    if (!host.ledger.has(`/etc/systemd/system/${unit}.service`)) return;
    const paths = pathsIn(dataDir);
    host.update(unit, { enabled: false });
    run.stop(host, unit);
    run.offerKill();
    const remove = (pattern: RegExp) => {
      for (const path of host.files.keys()) if (path.startsWith(dataDir) && pattern.test(path)) host.files.delete(path);
    };
    remove(/\/(agent\/[^/]+|agent\/etc\/.*|server\/tls\/.*)$/);
    run.offerKill();
    if (keepsData) moveAside(host, `${paths.etcd}/member`);
    else host.etcdData.delete(paths.log);
    run.offerKill();
    remove(keepsData ? /\/(name|tombstone|(agent-)?token)$/ : /\/server\/(db\/|(agent-)?token$)/);
    host.files.delete(nodes.passwordFile);
  },
});

export const script: Part["script"] = (_, host, text) => {
  const path = /^cat -- '?([^']+)'?$/.exec(text)?.[1];
  if (!path || host.read(path) !== undefined) return host.read(path);
  throw new KubekeelError({ code: "command-failed", host: host.name, cause: `could not read ${path}`, fix: "" });
};

/** k3s's controllers put a finalizer on every Node. */
export const serve: Part["serve"] = (world, { method, path }) => {
  const isHeld = method === "DELETE" && path.startsWith(nodes.nodePath("")) && clustersOf(world).length > 0;
  return isHeld && world.objects.has(path)
    ? { body: world.patch(path, { metadata: { deletionTimestamp: "now" } }) }
    : undefined;
};

export const commands: Part["commands"] = {
  /** What each host's k3s is, and where its configuration has it join. */
  k3s: ({ world }) =>
    world.all().flatMap((host) => {
      const k3s = k3sOn(host);
      const config = host.read(configFile);
      if (!k3s) return config === undefined ? [] : [`${host.name}: down`];
      const { server, "cluster-init": founds } = documentsOf(config)[0];
      const facts = [
        `${k3s.role} ${k3s.version}`,
        k3s.store && `${k3s.store} of cluster ${k3s.cluster + 1}`,
        server && `through ${world.nameAt(server)}`,
        (founds || host.filesIn("/run/kubekeel").length > 0) && "may found a cluster",
        !k3s.isUp && "starting",
      ];
      return [`${host.name}: ${facts.filter(Boolean).join(", ")}`];
    }),
  "k3s-leader"({ world }, name) {
    raftOf(world, world.host(name), "k3s").leader = dataOf(world.host(name), "k3s").memberId;
  },
  /** The datastore's folder is emptied under a running k3s, which dies and is started again. */
  "lose-k3s-data"({ world }, names) {
    for (const host of names.split(",").map((name) => world.host(name))) loseData(host);
    world.settle();
  },
  /** `channel NAME RELEASE`: where that channel leads from now on. */
  channel: ({ world }, name, release) => void world.notes.set(`k3s channel ${name}`, release),
  /** `k3s-encrypting HOSTS`: they have the note of a rotation that was killed while k3s encrypted anew. */
  "k3s-encrypting"({ world }, names) {
    const rotation = { format: 1, command: "tokens rotate", names: ["encryption-key"], done: 0, isMoving: true };
    const note = JSON.stringify({ ...rotation, isClosing: false, dropsOld: false, secrets: {}, former: {} });
    for (const name of names.split(",")) world.host(name).put(k3sRotationPath, note, 0o600);
  },
  /** `kubectl delete node` */
  "delete-k3s-node"({ world }, name) {
    world.patch(nodes.nodePath(name), { metadata: { deletionTimestamp: "now" } });
    world.pass(1_000);
  },
  /** `start-k3s-by-hand HOST YAML` starts a server with these options and a unit as k3s's installer writes it. */
  "start-k3s-by-hand"({ world }, name, ...words) {
    const host = world.host(name);
    host.put("/usr/local/bin/k3s", "1.33.4+k3s1", 0o755);
    host.put("/etc/systemd/system/k3s.service", `ExecStart=/usr/local/bin/k3s server --config ${configFile}\n`);
    host.put(configFile, words.join(" "));
    host.update("k3s", { phase: "launched", enabled: true });
    world.pass(1_000);
    return world.breaches.splice(0);
  },
};
