/** What the inventory says of backups. Flags beat it. */
export interface BackupSpec {
  /** An absolute directory, or `s3://BUCKET/FOLDER`. */
  readonly to?: string;
  /** With it, the members take backups by themselves. */
  readonly intervalSeconds?: number;
  /** Without it, none is removed. */
  readonly keep?: number;
  /** age's public keys. */
  readonly recipients: readonly string[];
  readonly unencrypted: boolean;
  readonly s3: S3Settings;
}

export interface S3Settings {
  readonly endpoint?: string;
  readonly region?: string;
  readonly accessKey?: string;
  readonly secretKey?: string;
}

export interface S3Location {
  readonly bucket: string;
  /** Empty, or ending in a slash. */
  readonly prefix: string;
}

/** Undefined for anything but `s3://BUCKET/FOLDER`. No part may be `.` or `..`, which a URL cannot carry. */
export function parseS3Location(location: string): S3Location | undefined {
  const [, bucket, path = ""] = /^s3:\/\/([A-Za-z0-9][\w.-]{1,254})(\/\P{Cc}*)?$/u.exec(location) ?? [];
  const parts = path.split("/").filter((part) => part !== "");
  if (!bucket || parts.some((part) => /^\.\.?$/.test(part))) return undefined;
  return { bucket, prefix: parts.map((part) => `${part}/`).join("") };
}

/** An endpoint is a server, perhaps with a path, and holds no credentials. */
export function parseS3Endpoint(text: string): string | undefined {
  const url = /^https?:\/\//.test(text) && URL.canParse(text) ? new URL(text) : undefined;
  if (!url || url.username || url.password || url.search || url.hash) return undefined;
  return url.origin + url.pathname.replace(/\/+$/, "");
}
