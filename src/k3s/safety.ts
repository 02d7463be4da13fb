import { listHosts, type Problem } from "../errors.ts";
import { unitPath } from "../host/unit-file.ts";
import { fromYaml } from "../kubernetes/documents.ts";
import { splitBundle } from "../pki/bundle.ts";
import { tally } from "../pki/election.ts";
import { parseCertificate } from "../pki/parse.ts";
import { decidedKeys } from "./inherit/options.ts";
import { isAdopted } from "./inherit/rewrite.ts";
import { defaultDataDir, usualUnits } from "./layout.ts";
import { hasRunK3s, type K3sNode } from "./node.ts";

/** The hosts must hold one cluster, which kubekeel built, or none and no memory of one. */
export function checkDisks(nodes: readonly K3sNode[], witnesses: readonly string[]): readonly Problem[] {
  const foreign = nodes.flatMap(checkOwnership);
  if (foreign.length > 0) return foreign;
  const servers = nodes.filter(({ role }) => role === "server");
  const holders = servers.filter(({ store }) => store);
  const isLost = holders.length === 0 && witnesses.length > 0 && servers[0]?.layout.datastore === "embedded";
  const lost: Problem = {
    code: "etcd-data-lost",
    cause: `no server has any data, but ${listHosts(witnesses)} remember that the cluster has run`,
    fix: "mount the servers' disks again or use `kubekeel restore`; to start over with an empty cluster, run `kubekeel reset`",
  };
  return [
    ...(isLost ? [lost] : []),
    ...checkOneAuthority(holders),
    ...checkMigration(holders),
    ...nodes.flatMap(checkDropIns),
  ];
}

export function checkOwnership({ host, observed, layout }: K3sNode): readonly Problem[] {
  const isOwn = (unit: string): boolean => observed.facts.ownFiles.has(unitPath(unit));
  const exists = (unit: string): boolean =>
    observed.stats.has(unitPath(unit)) || (observed.units.get(unit)?.activity ?? "stopped") !== "stopped";
  const unit = [layout.unit, ...usualUnits].find((one) => exists(one) && !isOwn(one));
  const dataDir = [layout.dataDir, defaultDataDir].find((one) => hasRunK3s(observed, { ...layout, dataDir: one }));
  const sign = unit ? `the unit ${unit}` : !isOwn(layout.unit) && dataDir && `data in ${dataDir}`;
  if (!sign) return [];
  return [
    {
      code: "foreign-cluster",
      host,
      cause: `it has a k3s that kubekeel did not build: ${sign}`,
      fix: "check that the inventory names the right hosts; if that k3s is dead, uninstall it",
    },
  ];
}

function checkOneAuthority(holders: readonly K3sNode[]): readonly Problem[] {
  // During a rotation their files differ, but have a CA in common.
  const [first = [], ...others] = holders
    .map(({ observed, paths }) => splitBundle(observed.files.get(paths.api.authority)))
    .filter(({ length }) => length > 0);
  if (first.some((block) => others.every((bundle) => bundle.includes(block)))) return [];
  const authorities = tally(
    holders.flatMap(({ host, observed, paths }) => {
      const value = parseCertificate(observed.files.get(paths.api.authority))?.fingerprint256;
      return value ? [{ host, value }] : [];
    }),
  );
  if (authorities.length < 2) return [];
  return [
    {
      code: "rival-clusters",
      cause: `the servers have ${authorities.length} different CAs, on ${authorities.map(({ hosts }) => listHosts(hosts)).join(" and on ")}`,
      fix: "find out which holds the real data; on the others, stop k3s and move `server` out of its data directory",
    },
  ];
}

/** k3s renames SQLite's file once all is copied. If it dies before that, it starts on the half that etcd has. */
function checkMigration(holders: readonly K3sNode[]): readonly Problem[] {
  return holders
    .filter(({ store, observed, paths }) => store === "etcd" && observed.stats.has(paths.sqlite))
    .filter(({ observed, unit }) => holders.length === 1 && observed.units.get(unit)?.activity !== "activating")
    .map((node) => ({ code: "etcd-data-lost", host: node.host, ...explainBothStores(node) }));
}

/** k3s also leaves SQLite's file where it is when someone restores a snapshot, or joins a cluster, over it. */
function explainBothStores(node: K3sNode): Pick<Problem, "cause" | "fix"> {
  const { sqlite, etcdDir } = node.paths;
  const again = `stop k3s there and move ${etcdDir} away; the next apply copies it again`;
  if (!isAdopted(node)) return { cause: `k3s did not finish copying ${sqlite} into etcd`, fix: again };
  return {
    cause: `it runs on etcd, and has ${sqlite} too, which is either left over or not fully copied`,
    fix: `if the cluster has all its data, move that file away, which needs no restart. Only if a move from SQLite was cut short, ${again}`,
  };
}

/** A drop-in outranks `config.yaml`. Other keys are the operator's own business. */
function checkDropIns({ host, observed, paths }: K3sNode): readonly Problem[] {
  const dropIns = [...observed.files].filter(([path]) => path.startsWith(`${paths.dropIns}/`) && /\.ya?ml$/.test(path));
  return dropIns.flatMap(([file, text]) =>
    Object.keys(fromYaml<object>(text)[0] ?? {})
      .filter((key) => decidedKeys.test(key))
      .map((key) => ({
        code: "host-occupied",
        host,
        at: { file },
        cause: `it sets ${key}, which kubekeel must decide`,
        fix: "take that key out of the file",
      })),
  );
}
