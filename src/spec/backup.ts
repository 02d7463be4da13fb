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
  /** The release whose tools save and restore the etcd inside k3s, if the inventory names one. */
  readonly toolsVersion?: string;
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

const bech32Letters = "qpzry9x8gf2tvdw0s3jn54khce6mua7l";
const bech32Generator = [0x3b6a57b2, 0x26508e6d, 0x1ea119fa, 0x3d4233dd, 0x2a1462b3];

/** By its Bech32 checksum, so that a slip is refused without loading the library that encrypts. */
export function isAgeRecipient(text: string): boolean {
  const [, label, data] = /^(age|age1pq)1([02-9ac-hj-np-z]{58,})$/.exec(text) ?? [];
  if (!label || !data) return false;
  const codes = [...Buffer.from(label)];
  const values = [...codes.map((code) => code >> 5), 0, ...codes.map((code) => code & 31)];
  let checksum = 1;
  for (const value of [...values, ...[...data].map((letter) => bech32Letters.indexOf(letter))]) {
    const top = checksum >> 25;
    const shifted = ((checksum & 0x1ffffff) << 5) ^ value;
    checksum = bech32Generator.reduce((sum, term, bit) => ((top >> bit) & 1 ? sum ^ term : sum), shifted);
  }
  return checksum === 1;
}
