import { findCertificates } from "../cluster/credentials/certificates.ts";
import { chooseNames } from "../cluster/credentials/names.ts";
import { readAnyCluster } from "../cluster/foreign/read.ts";
import { refuseIfAny } from "../errors.ts";
import { expiryOf } from "../pki/parse.ts";
import type { ClusterOptions, NameOptions } from "./options.ts";
import { withFleet } from "./session.ts";

export interface CertificateList {
  /** The soonest to expire first. */
  readonly certificates: readonly ListedCertificate[];
  /** The hosts that did not answer or have no record, and whose certificates are therefore not listed. */
  readonly unread: readonly string[];
}

export interface ListedCertificate {
  readonly name: string;
  readonly host: string;
  readonly path: string;
  readonly subject: string;
  readonly issuer: string;
  readonly authority: boolean;
  /** An ISO 8601 time. */
  readonly expires: string;
  /** It has expired, or is near enough to that to need renewing. */
  readonly due: boolean;
}

/** The certificates on the hosts that answer, within `limit`. It needs no running service, and takes no lock. */
export function certsList(options: ClusterOptions & NameOptions): Promise<CertificateList> {
  return withFleet(options, async (fleet) => {
    const { hosts, problems } = await readAnyCluster(fleet, fleet.chosen);
    if (hosts.length === 0) refuseIfAny(problems);
    for (const problem of problems) fleet.emit({ type: "warning", problem });

    const found = findCertificates(hosts, Date.now());
    // `k3s` stands for all of `k3s/...`.
    const namesOf = (name: string): readonly string[] => [name.replace(/\/.*/, ""), name];
    const chosen = chooseNames(options.names, found.flatMap(({ name }) => namesOf(name)).sort(), "certificate");
    const certificates = found
      .filter(({ name }) => namesOf(name).some((one) => chosen.has(one)))
      .map(({ name, host, path, certificate, isDue }) => ({
        name,
        host,
        path,
        subject: onOneLine(certificate.subject),
        issuer: onOneLine(certificate.issuer),
        authority: certificate.ca,
        expires: new Date(expiryOf(certificate)).toISOString(),
        due: isDue,
      }))
      .sort((a, b) => a.expires.localeCompare(b.expires));
    return {
      certificates,
      unread: problems.flatMap(({ host }) => (host && !hosts.some(({ name }) => name === host) ? host : [])),
    };
  });
}

/** A certificate may have an empty name, for which Node.js gives none. */
function onOneLine(name = ""): string {
  return name.replaceAll("\n", ", ");
}
