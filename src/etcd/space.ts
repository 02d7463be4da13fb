import type { Strings } from "../spec/cluster.ts";
import type { StatusResponse } from "./client.ts";

const defaultQuotaBytes = 2 * 1024 ** 3;

/** Past this share of its quota a database would raise the alarm again within moments. */
const fullShare = 0.95;

/** The alarms of the whole cluster, which each member lists among its errors. */
export function alarmsOf(status: StatusResponse | undefined): readonly string[] {
  return [...new Set(status?.errors.flatMap((error) => /alarm:\s*(\w+)/.exec(error)?.[1] ?? []))];
}

export function isOutOfSpace(status: StatusResponse | undefined): boolean {
  return alarmsOf(status).includes("NOSPACE");
}

/** Out of space, a member refuses new keys, but it votes and serves reads: it can stand in for another. */
export function faultsOf({ errors }: StatusResponse): readonly string[] {
  return errors.filter((error) => !/alarm:\s*NOSPACE/.test(error));
}

/** From a member's variables, its environment file, or the flags in k3s's configuration. Null if it is turned off. */
export function quotaOf(settings: Strings | string): number | null {
  const inFile = /^(?:ETCD_QUOTA_BACKEND_BYTES|[^#\n]*quota-backend-bytes)="?(-?\d+)/m;
  const given = typeof settings === "string" ? inFile.exec(settings)?.[1] : settings.ETCD_QUOTA_BACKEND_BYTES;
  const bytes = Number(given) || defaultQuotaBytes;
  return bytes < 0 ? null : bytes;
}

export function hasRoom(bytes: string | number, quotaBytes: number | null, share = fullShare): boolean {
  return quotaBytes === null || Number(bytes) < quotaBytes * share;
}

export function describeSize(bytes: string | number): string {
  return `${(Number(bytes) / 1e6).toFixed(1)} MB`;
}
