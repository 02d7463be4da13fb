import type { X509Certificate } from "node:crypto";
import { basename, dirname } from "node:path/posix";
import { inheritedTlsFiles } from "../../etcd/layout.ts";
import { parseKubeconfig } from "../../kubernetes/kubeconfig.ts";
import { paths } from "../../kubernetes/layout.ts";
import { expiryOf, parseCertificate } from "../../pki/parse.ts";
import { isDueForRenewal } from "../../pki/verdict.ts";
import type { RecordedHost } from "../recorded.ts";

export interface FoundCertificate {
  /** As the commands take it. */
  readonly name: string;
  readonly host: string;
  readonly path: string;
  readonly certificate: X509Certificate;
  /** The others in a file are further CAs of a bundle, or a leaf's chain. */
  readonly isFirst: boolean;
  readonly isDue: boolean;
}

/** Every certificate in the cluster's folders, those inside kubeconfigs too. */
export function findCertificates(hosts: readonly RecordedHost[], now: number): readonly FoundCertificate[] {
  return hosts.flatMap((host) =>
    [...host.files].flatMap(([path, text]) => {
      const name = nameOf(host, path);
      if (!name) return [];
      const pem = text.includes("client-certificate-data") ? parseKubeconfig(text).certificate : text;
      const blocks = pem?.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
      return blocks
        .flatMap((block) => parseCertificate(block) ?? [])
        .map((certificate, index) => {
          // A kubelet picks its own moment to renew, which may be late.
          const isDue = path.endsWith("-current.pem")
            ? expiryOf(certificate) <= now
            : isDueForRenewal(certificate, now);
          return { name, host: host.name, path, certificate, isFirst: index === 0, isDue };
        });
    }),
  );
}

/** Undefined for a file that is not the cluster's. */
function nameOf({ name: host, links, facts, record, found }: RecordedHost, path: string): string | undefined {
  const { etcdCertDir, k3s } = record.layout;
  const stem = basename(path).replace(/\.(pem|crt|conf)$/, "");
  if (path === paths.kubeletClient) return "kubelet";
  if (k3s && path.startsWith(`${k3s.dataDir}/`)) {
    return `k3s/${basename(dirname(path)) === "etcd" ? "etcd-" : ""}${stem}`;
  }
  if (found) return found.certificates.get(path);
  const ofEtcd = inheritedTlsFiles(record.inherited?.etcd).get(path);
  if (ofEtcd) return ofEtcd;
  if (links.has(path) || !facts.ownFiles.has(path)) return undefined;
  if (dirname(path) !== etcdCertDir || !path.endsWith(".pem")) return stem;
  return `etcd-${["member", "admin", "node"].find((kind) => stem === `${kind}-${host}`) ?? stem}`;
}
