import { createHash } from "node:crypto";
import { readAll, startingWith } from "../../src/artifacts/chunks.ts";
import { writeBackup } from "../../src/backup/write.ts";

export const sampleRecord = {
  format: 1,
  cluster: { id: "0123456789abcdef", name: "prod", distribution: "etcd" },
  roles: ["etcd"],
  layout: { binDir: "/usr/local/bin", etcdCertDir: "/etc/ssl/etcd/ssl", members: [{ cluster: "main" }] },
  settings: { defaults: {}, owned: [] },
};

export const sampleSecrets = new Map([
  ["etcd/ca.pem", "the certificate\n"],
  ["etcd/ca-key.pem", "the key\n"],
]);

/** It has a snapshot's first bytes, size and checksum, and no etcd could start from it. */
export function snapshotOf(pages: number): Buffer {
  const database = Buffer.alloc(pages * 4096, "made up");
  database.writeUInt32LE(0xed0cdaed, 16);
  return Buffer.concat([database, createHash("sha256").update(database).digest()]);
}

export function archiveOf({
  record = sampleRecord,
  store = snapshotOf(2),
  size = store.length,
  kind = "etcd",
  summary = {},
  secrets = sampleSecrets,
  recipients = [],
} = {}): Promise<Buffer> {
  const openStore = async () => ({ kind, size, chunks: startingWith(store), describe: async () => summary });
  const draft = { created: "2026-01-02T03:04:05.678Z", host: "a", versions: {}, record, secrets, openStore };
  return readAll(writeBackup(draft, recipients));
}

/** A failure shows its details too. */
export function explained<T>(call: Promise<T>): Promise<T> {
  return call.catch((error) => Promise.reject(new Error(JSON.stringify(error.problems, null, 2), { cause: error })));
}
