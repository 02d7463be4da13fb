import { isAgeRecipient, parseS3Endpoint, parseS3Location } from "../backup.ts";
import { duration, path, secondsOf } from "../formats.ts";
import { boolean, integer, kind, listOf, matching, orEmpty, text } from "../kinds.ts";
import { rows } from "./setting.ts";

const place = kind("an absolute path, or s3://BUCKET/FOLDER", (value) => {
  const written = text.parse(value);
  if (written.startsWith("/")) return path.parse(written);
  const location = parseS3Location(written);
  return location && `s3://${location.bucket}/${location.prefix}`.slice(0, -1);
});

const interval = kind("a duration such as 6h or 1d, from 10s", (value) => {
  const written = text.parse(value).replace(/^(\d+)d/, (_, days: string) => `${Number(days) * 24}h`);
  const seconds = Math.round(secondsOf(duration.parse(written)));
  return seconds >= 10 && Number.isSafeInteger(seconds * 2000) ? seconds : undefined;
});

const endpoint = kind("an http or https URL with no user or query", (value) => parseS3Endpoint(text.parse(value)));

const recipient = kind("a public key as `age-keygen -y` prints it", (value) => {
  const written = text.parse(value);
  return isAgeRecipient(written) ? written : undefined;
});

/** No `default`, which hosts would record: where backups go is no part of what the cluster is. */
export const backup = rows(
  { scope: "cluster", usedBy: "all" },
  {
    kubekeel_backup_to: {
      kind: orEmpty(place),
      doc: "Where backups go. A directory is on the machine that takes the backup.",
    },
    kubekeel_backup_interval: {
      kind: orEmpty(interval),
      unset: "no timer",
      doc: "How often the hosts take a backup by themselves.",
    },
    kubekeel_backup_keep: {
      kind: orEmpty(integer(1)),
      unset: "all",
      doc: "How many of the cluster's backups the place keeps.",
    },
    kubekeel_backup_recipients: {
      kind: listOf(recipient),
      // People paste the private key by mistake.
      secret: /AGE-SECRET-KEY-/i,
      doc: "The public keys that backups are encrypted to.",
    },
    kubekeel_backup_unencrypted: {
      kind: boolean,
      unset: "`false`",
      doc: "Lets backups, and so the cluster's keys, go to S3 with no recipients.",
    },
    kubekeel_backup_s3_endpoint: {
      kind: orEmpty(endpoint),
      unset: "`AWS_ENDPOINT_URL`, else Amazon's",
      doc: "The S3 server.",
    },
    kubekeel_backup_s3_region: {
      kind: orEmpty(matching("a region's name", /^[\w-]+$/)),
      unset: "`AWS_REGION`, else `us-east-1`",
      doc: "The bucket's region.",
    },
    kubekeel_backup_s3_access_key: {
      kind: orEmpty(matching("an access key's ID", /^[!-+.0-~-]+$/)),
      unset: "`AWS_ACCESS_KEY_ID`, else `~/.aws/credentials`",
      doc: "The access key's ID. The timer needs it here.",
    },
    kubekeel_backup_s3_secret_key: { kind: orEmpty(text), secret: true, doc: "That key's secret." },
  },
);
