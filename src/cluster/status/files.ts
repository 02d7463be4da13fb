import type { Problem } from "../../errors.ts";
import { snapshotDir, unitNames } from "../../etcd/layout.ts";
import { k3sPart } from "../../k3s/layout.ts";
import { parseKubeconfig } from "../../kubernetes/kubeconfig.ts";
import { paths } from "../../kubernetes/layout.ts";
import type { StatusReport } from "../../operations/status-report.ts";
import { expiryOf, parseCertificate } from "../../pki/parse.ts";
import { isDueForRenewal } from "../../pki/verdict.ts";
import type { RecordedHost } from "../recorded.ts";

/** Every certificate in the cluster's folders, those inside kubeconfigs too. */
export function certificateStatus(
  hosts: readonly RecordedHost[],
  now: number,
): Pick<StatusReport, "certificates" | "problems"> {
  const found = hosts.flatMap(({ name: host, files, links, facts, record }) =>
    [...files].flatMap(([path, text]) => {
      const isKubelets = path === paths.kubeletClient;
      const isK3s = record.layout.k3s && path.startsWith(`${record.layout.k3s.dataDir}/`);
      if (!isKubelets && !isK3s && (links.has(path) || !facts.ownFiles.has(path))) return [];
      const certificate = parseCertificate(path.endsWith(".conf") ? parseKubeconfig(text).certificate : text);
      if (!certificate) return [];
      // A kubelet picks its own moment to renew, which may be late.
      const isDue = isKubelets ? expiryOf(certificate) <= now : isDueForRenewal(certificate, now);
      return [
        { host, path, isDue, isAuthority: certificate.ca, expires: new Date(expiryOf(certificate)).toISOString() },
      ];
    }),
  );
  return {
    certificates: found
      .map(({ host, path, expires }) => ({ host, path, expires }))
      .sort((a, b) => a.expires.localeCompare(b.expires)),
    problems: found
      .filter(({ isDue }) => isDue)
      .map(
        ({ host, path, expires, isAuthority }): Problem => ({
          code: "certificate-expiring",
          host,
          cause: `${path} is valid until ${expires}`,
          fix: isAuthority ? "replace the CA: kubekeel cannot do that yet" : "`kubekeel apply` renews it",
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
