import type { Problem } from "../../errors.ts";
import { snapshotDir, unitNames } from "../../etcd/layout.ts";
import { k3sPart } from "../../k3s/layout.ts";
import type { StatusReport } from "../../operations/status-report.ts";
import { expiryOf } from "../../pki/parse.ts";
import { findCertificates } from "../credentials/certificates.ts";
import type { RecordedHost } from "../recorded.ts";

/** The first certificate of each file. A bridge from a former CA may expire: only old clients need it. */
export function certificateStatus(
  hosts: readonly RecordedHost[],
  now: number,
): Pick<StatusReport, "certificates" | "problems"> {
  const found = findCertificates(hosts, now)
    .filter(({ isFirst, name }) => isFirst && !name.endsWith("-cross"))
    .map((one) => ({ ...one, expires: new Date(expiryOf(one.certificate)).toISOString() }));
  return {
    certificates: found
      .map(({ host, path, expires }) => ({ host, path, expires }))
      .sort((a, b) => a.expires.localeCompare(b.expires)),
    problems: found
      .filter(({ isDue }) => isDue)
      .map(
        ({ name, host, path, certificate, expires }): Problem => ({
          code: "certificate-expiring",
          host,
          cause: `${path} is valid until ${expires}`,
          fix:
            name.startsWith("k3s/") && certificate.ca
              ? "k3s renews no CA: replace it before then, with `kubekeel certs rotate-ca`"
              : "`kubekeel apply` renews it",
        }),
      ),
  };
}

export function lastSnapshot(hosts: readonly RecordedHost[]): StatusReport["lastSnapshot"] {
  const prefixes = [unitNames.main, k3sPart].map((name) => `${snapshotDir}/${name}-${hosts[0]?.record.cluster.id}-`);
  const snapshots = hosts.flatMap(({ name: host, stats }) =>
    [...stats]
      .filter(([path]) => prefixes.some((prefix) => path.startsWith(prefix)))
      .map(([path, { modified }]) => ({ host, path, taken: new Date(modified * 1000).toISOString() })),
  );
  return snapshots.sort((a, b) => b.taken.localeCompare(a.taken))[0] ?? null;
}
