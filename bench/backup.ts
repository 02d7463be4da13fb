import { mkdir, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { generateIdentity, identityToRecipient } from "age-encryption";
import { startLab, type TestLab } from "../test/support/lab.ts";
import { describe, measured, median, rounds, timed } from "./measure.ts";

const members = ["node1", "node2", "node3"];
const withEtcdctl = "set -a; . /etc/etcd.env;";

/** A gigabyte of values that do not compress. It is written to one member, which the first restore makes three. */
const filling = `${withEtcdctl}
head -c 750000 /dev/urandom | base64 -w 0 >/run/value
seq 1000 | xargs -P 2 -I N sh -c 'etcdctl --command-timeout=60s put /bulk/N </run/value >/dev/null'
stat -c %s /var/lib/etcd/member/snap/db`;

/** `etcdctl snapshot save`, and the copy to the operator's disk. */
async function saveByHand(lab: TestLab, file: string): Promise<number> {
  const script = `"$0" root@node1 '${withEtcdctl} etcdctl snapshot save /root/by-hand.db' && "$0" root@node1 cat /root/by-hand.db >"$1"`;
  return (await timed(lab, ["sh", "-c", script, lab.files.ssh, file])).seconds;
}

/** The copy to each member and `etcdutl snapshot restore` there, side by side. It stops and starts nothing. */
async function restoreByHand(lab: TestLab, file: string): Promise<number> {
  const remote = "cat >/root/by-hand.db && etcdutl snapshot restore /root/by-hand.db --data-dir /root/by-hand";
  const script = `printf '%s\\n' ${members.join(" ")} | xargs -P 3 -I HOST sh -c '"$0" root@HOST "$1" <"$2"' "$0" "$1" "$2"`;
  return (await timed(lab, ["sh", "-c", script, lab.files.ssh, remote, file])).seconds;
}

/** Each run starts with nothing left to write to the disk, and without the files of the one before. */
async function settle(lab: TestLab): Promise<void> {
  const script = "rm -rf /root/by-hand* /var/lib/etcd/member.removed-*; sync --file-system /var/lib";
  for (const host of members) await lab.exec(host, script);
}

export async function benchBackup(): Promise<void> {
  const lab = await startLab({ hosts: 3 });
  try {
    const [one, three] = [await lab.writeInventory({ etcd: ["node1"] }), await lab.writeInventory({ etcd: members })];
    await measured(lab, ["apply", "-i", one, "--mirror", lab.mirror, "--yes"]);
    const bytes = Number(await lab.exec("node1", filling));
    const [place, copy, keyFile] = ["backups", "by-hand.db", "identity"].map((name) => join(lab.scratch, name));
    await mkdir(place);
    const create = (inventory: string, ...more: string[]) =>
      measured(lab, ["backup", "create", "-i", inventory, "--to", place, "--keep", "1", ...more]);
    const restore = (...more: string[]) =>
      measured(lab, ["restore", "-i", three, "--from", place, "--mirror", lab.mirror, "--yes", ...more]);
    const identity = await generateIdentity();
    await writeFile(keyFile, identity);
    const sealed = [
      await create(one, "--recipient", await identityToRecipient(identity)),
      await restore("--identity", keyFile),
    ];

    const runs = { saves: [], creates: [], unpackings: [], restores: [] };
    for (let round = 0; round < rounds; round++) {
      await rm(copy, { force: true });
      for (const [results, run] of [
        [runs.saves, () => saveByHand(lab, copy)],
        [runs.creates, () => create(three)],
        [runs.unpackings, () => restoreByHand(lab, copy)],
        [runs.restores, restore],
      ]) {
        await settle(lab);
        results.push(await run());
      }
    }

    console.log(`A database of ${(bytes / 1e9).toFixed(2)} GB on three members`);
    for (const [label, own, byHand, once] of [
      ["backup create", runs.creates, runs.saves, sealed[0]],
      ["restore", runs.restores, runs.unpackings, sealed[1]],
    ]) {
      const times = own.map(({ seconds }) => seconds);
      const peaks = own.map(({ megabytes }) => megabytes);
      console.log(`  ${label}: ${describe(times, "s")}; by hand: ${describe(byHand, "s")}`);
      console.log(`    ratio ${(median(times) / median(byHand)).toFixed(2)} (target: at most 1.5)`);
      console.log(`    peak memory ${describe(peaks, "MB", 0)} (target: under 200 MB)`);
      console.log(`    with age, once: ${once.seconds.toFixed(1)} s, ${once.megabytes.toFixed(0)} MB`);
    }
  } finally {
    await lab.down();
  }
}
