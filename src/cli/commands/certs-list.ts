import { certsList } from "../../operations/certs-list.ts";
import type { ClusterFlags } from "../flags.ts";
import { onHosts } from "../options.ts";
import { renderCertificates } from "../render/certificates.ts";
import type { Verb } from "../run.ts";

export const certsListVerb: Verb<ClusterFlags> = async (flags, terminal, names) => {
  terminal.printResult(
    await onHosts(flags, terminal, (options) => certsList({ ...options, names })),
    renderCertificates,
  );
  return 0;
};
