import type { BackupManifest } from "../../backup/format.ts";
import type { CreatedBackup } from "../../operations/backup-create.ts";
import type { VerifiedBackup } from "../../operations/backup-verify.ts";
import { printable } from "./printable.ts";
import { count, indent, megabytes, table } from "./text.ts";
import type { View } from "./view.ts";

const hashVerdicts = {
  matches: "matches the member's",
  incomparable: "not compared: etcd compacted while the backup was taken",
  unrecorded: "not compared: the backup records none",
};

export function renderCreated(unsafe: CreatedBackup, view: View): string[] {
  const { location, size, encrypted, manifest, removed } = printable(unsafe);
  const rows = [
    ...manifestRows(manifest),
    [
      "size",
      `${megabytes(size)}, ${encrypted ? "encrypted" : view.yellow("not encrypted: it holds the cluster's keys")}`,
    ],
    ...removed.map((name) => ["removed", name]),
  ];
  return [`${view.green("Saved")} ${location}`, ...indent(table(rows))];
}

export function renderVerified(unsafe: VerifiedBackup, view: View): string[] {
  const { location, manifest, secrets, restored } = printable(unsafe);
  const rows = [
    ...(manifest ? manifestRows(manifest) : []),
    ["keys", manifest ? count(secrets.length, "file") : view.yellow("none: this is a bare snapshot")],
    ["checksums", "match"],
    ...(restored
      ? [
          ["restored", `into a scratch etcd on ${restored.host}, at revision ${restored.revision}`],
          ["hash", hashVerdicts[restored.hash]],
        ]
      : [["restored", "no: only k3s can open its SQLite database"]]),
  ];
  return [`${view.green("Verified")} ${location}`, ...indent(table(rows))];
}

function manifestRows({ cluster, created, host, versions, store }: BackupManifest): string[][] {
  const programs = Object.entries(versions).flatMap(([name, version]) => (version ? `${name} ${version}` : []));
  return [
    ["cluster", [`${cluster.name} (${cluster.id})`, ...programs].join(", ")],
    ["taken", `${created} on ${host}${store.revision === undefined ? "" : `, at revision ${store.revision}`}`],
  ];
}
