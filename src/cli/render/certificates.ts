import type { CertificateList, ListedCertificate } from "../../operations/certs-list.ts";
import { printable } from "./printable.ts";
import { groupBy, hostList, naturalOrder, relativeDay, table } from "./text.ts";
import type { View } from "./view.ts";

/** Hosts whose certificates of one name have the same issuer and last day share a row, unless the view is verbose. */
export function renderCertificates(list: CertificateList, view: View, now = new Date()): string[] {
  const certificates = printable(list).certificates.toSorted(
    (a, b) => naturalOrder(a.name, b.name) || naturalOrder(a.host, b.host),
  );
  const expiry = ({ expires, due }: ListedCertificate): string =>
    (due ? view.red : String)(`${expires.slice(0, 10)} (${relativeDay(expires, now)})`);
  if (view.verbose) {
    const rows = certificates.map((one) => [one.name, expiry(one), one.issuer, one.host, one.subject, one.path]);
    return table([["NAME", "EXPIRES", "ISSUER", "HOST", "SUBJECT", "PATH"].map(view.bold), ...rows]);
  }
  const groups = groupBy(certificates, (one) => JSON.stringify([one.name, one.issuer, expiry(one)]));
  const rows = [...groups.values()].map((alike) => {
    const [first] = alike;
    return [first.name, expiry(first), first.issuer, hostList(alike.map(({ host }) => host))];
  });
  return table([["NAME", "EXPIRES", "ISSUER", "HOSTS"].map(view.bold), ...rows]);
}
