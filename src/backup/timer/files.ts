import type { ObservedHost } from "../../engine/observed-host.ts";
import { proxyEnvironmentFor } from "../../engine/proxy-exceptions.ts";
import type { WantedFile } from "../../engine/wanted-files.ts";
import { etcdctlEnvironment } from "../../etcd/member-files.ts";
import type { HostRecord, MemberLayout } from "../../host/record.ts";
import { environmentFile, managedNotice } from "../../host/unit-file.ts";
import { type BackupSpec, parseS3Location } from "../../spec/backup.ts";
import type { Strings } from "../../spec/cluster.ts";
import { namePrefix } from "../names.ts";
import { bucketUrl, defaultRegion, encodeKey } from "../s3/address.ts";
import { type SecretGroup, secretGroups } from "../secrets.ts";
import { neededOf } from "./copies.ts";
import { backupService, timerPaths, timerUnit } from "./layout.ts";
import { timerScript } from "./script.ts";

export interface Schedule extends BackupSpec {
  readonly to: string;
  readonly intervalSeconds: number;
  readonly cluster: HostRecord["cluster"];
  readonly versions: { readonly kubernetes?: string; readonly k3s?: string };
}

/** What one host saves. */
export interface Duty {
  readonly host: ObservedHost;
  readonly store: { readonly member: MemberLayout; readonly tools: string } | { readonly sqlite: string };
  /** The groups of which it has only copies. */
  readonly copied: readonly SecretGroup[];
}

export function wantedTimerFiles(schedule: Schedule, duty: Duty): readonly WantedFile[] {
  const restarts = [timerUnit];
  return [
    { path: timerPaths.service, kind: "public", content: serviceText, restarts },
    {
      path: timerPaths.credentials,
      kind: "secret",
      content: credentialsText(schedule, duty),
      restarts,
      followsSettings: true,
    },
    { path: timerPaths.settings, kind: "config", content: settingsText(schedule, duty), restarts },
    { path: timerPaths.script, kind: "secret", content: timerScript, note: "this release's script" },
    { path: timerPaths.timer, kind: "public", content: timerText(schedule), restarts },
  ];
}

/** It is ended before another member would take its unfinished upload for abandoned. */
const serviceText = `${managedNotice}[Unit]
Description=Back up the cluster, if that is due
StartLimitIntervalSec=0

[Service]
Type=oneshot
ExecStart=/bin/bash ${timerPaths.script} --if-due
TimeoutStartSec=5h
Nice=10
IOSchedulingClass=best-effort
IOSchedulingPriority=7
`;

/** It ticks far more often than backups are due. So the members need no leader, and a failure is soon tried again. */
function timerText({ intervalSeconds }: Schedule): string {
  const halfTickMs = Math.min(Math.max(intervalSeconds / 10, 5), 600) * 500;
  return `${managedNotice}[Unit]
Description=Ask ${backupService} whether a backup is due

[Timer]
OnActiveSec=1s
OnUnitInactiveSec=${Math.round(halfTickMs)}ms
RandomizedDelaySec=${Math.round(halfTickMs)}ms
AccuracySec=100ms

[Install]
WantedBy=timers.target
`;
}

function settingsText(schedule: Schedule, { host, store, copied }: Duty): string {
  const { to, intervalSeconds, keep, recipients, cluster, versions } = schedule;
  const own = secretGroups(host.layout);
  const fieldsOf = (value: object): string => JSON.stringify(value).slice(1, -1);
  return environmentFile({
    TO: to,
    INTERVAL: String(intervalSeconds),
    KEEP: String(keep ?? ""),
    RECIPIENTS: recipients.join(" "),
    PREFIX: namePrefix(cluster),
    ...s3Variables(schedule),
    ...("sqlite" in store
      ? { STORE: "sqlite", SQLITE: store.sqlite }
      : { STORE: "etcd", TOOLS: store.tools, ...etcdctlEnvironment(store.member) }),
    SECRETS: own.flatMap(({ group, folder, patterns }) => patterns.map((one) => `${group}:${folder}/${one}`)).join(" "),
    COPIES: copied.length > 0 ? timerPaths.copies : "",
    NEEDED: neededOf([...own, ...copied]).join(" "),
    // Pieces of JSON, so that the script escapes nothing.
    LABEL: JSON.stringify(to),
    ORIGIN: fieldsOf({ cluster, host: host.name }),
    VERSIONS: fieldsOf(versions),
  });
}

function s3Variables({ to, s3 }: Schedule): Strings {
  const location = parseS3Location(to);
  if (!location) return {};
  const { origin, pathname } = new URL(bucketUrl(location.bucket, s3));
  return {
    S3_ORIGIN: origin,
    S3_BUCKET_PATH: pathname.replace(/\/$/, ""),
    S3_FOLDER: encodeKey(location.prefix),
    S3_REGION: s3.region ?? defaultRegion,
  };
}

function credentialsText({ to, s3 }: Schedule, { host }: Duty): string {
  if (!parseS3Location(to)) return environmentFile({});
  return environmentFile({
    S3_ACCESS_KEY: s3.accessKey ?? "",
    S3_SECRET_KEY: s3.secretKey ?? "",
    ...{ HTTP_PROXY: "", HTTPS_PROXY: "", NO_PROXY: "" },
    ...proxyEnvironmentFor(host.spec, host.files.get(timerPaths.credentials)),
  });
}

export function intervalIn(settings: string | undefined): number | undefined {
  return Number(/^INTERVAL=(\d+)$/m.exec(settings ?? "")?.[1]) || undefined;
}
