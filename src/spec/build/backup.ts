import type { BackupSpec } from "../backup.ts";
import type { Layout } from "../dialects/layout.ts";
import type { SettingsReader } from "../reader.ts";

export function buildBackup(read: SettingsReader, { distribution, ownEtcd }: Layout): BackupSpec {
  const backup = {
    to: read.get("kubekeel_backup_to"),
    intervalSeconds: read.get("kubekeel_backup_interval"),
    keep: read.get("kubekeel_backup_keep"),
    recipients: [...new Set(read.get("kubekeel_backup_recipients"))].sort(),
    unencrypted: read.get("kubekeel_backup_unencrypted") ?? false,
    toolsVersion: distribution === "k3s" && !ownEtcd ? read.get("etcd_version") : undefined,
    s3: {
      endpoint: read.get("kubekeel_backup_s3_endpoint"),
      region: read.get("kubekeel_backup_s3_region"),
      accessKey: read.get("kubekeel_backup_s3_access_key"),
      secretKey: read.get("kubekeel_backup_s3_secret_key"),
    },
  };
  if (!backup.s3.accessKey !== !backup.s3.secretKey) {
    read.refuse(["kubekeel_backup_s3_access_key", "kubekeel_backup_s3_secret_key"], {
      cause: "only one of kubekeel_backup_s3_access_key and kubekeel_backup_s3_secret_key is set",
      fix: "set both, or neither",
    });
  }
  if (backup.intervalSeconds) checkSchedule(read, backup);
  return backup;
}

/** The timer has no flags and no operator's environment to fall back on. */
function checkSchedule(read: SettingsReader, { to, recipients, unencrypted, s3 }: BackupSpec): void {
  if (!to) {
    read.refuse(["kubekeel_backup_interval", "kubekeel_backup_to"], {
      cause: "kubekeel_backup_interval is set, and the backups have nowhere to go",
      fix: "set kubekeel_backup_to",
    });
  }
  if (!to?.startsWith("s3://")) return;
  if (recipients.length === 0 && !unencrypted) {
    read.refuse(["kubekeel_backup_to", "kubekeel_backup_recipients", "kubekeel_backup_unencrypted"], {
      cause: "the timer would send the cluster's keys to S3 unencrypted",
      fix: "set kubekeel_backup_recipients or, if that is meant, kubekeel_backup_unencrypted",
    });
  }
  if (!s3.accessKey && !s3.secretKey) {
    read.refuse(["kubekeel_backup_to", "kubekeel_backup_s3_access_key", "kubekeel_backup_s3_secret_key"], {
      cause: "the timer has no credentials for S3, and is never given this machine's",
      fix: "set kubekeel_backup_s3_access_key and kubekeel_backup_s3_secret_key",
    });
  }
}
