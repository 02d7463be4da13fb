import type { S3Settings } from "../../spec/backup.ts";

export const defaultRegion = "us-east-1";

/** With no slash at its end. Only Amazon is known to serve a bucket under a name of its own. */
export function bucketUrl(bucket: string, { endpoint, region = defaultRegion }: S3Settings): string {
  if (endpoint) return `${endpoint}/${bucket}`;
  const server = `s3.${region}.amazonaws.com${region.startsWith("cn-") ? ".cn" : ""}`;
  // Amazon's certificate covers one label, and no name with a dot.
  return /^[a-z\d-]+$/.test(bucket) ? `https://${bucket}.${server}` : `https://${server}/${bucket}`;
}

/** As a signature needs it. */
export function encodeWord(text: string): string {
  return encodeURIComponent(text).replace(/[!'()*]/g, (sign) => `%${sign.charCodeAt(0).toString(16).toUpperCase()}`);
}

export function encodeKey(key: string): string {
  return key.split("/").map(encodeWord).join("/");
}
