import { type BundleOptions, bundle } from "../../operations/bundle.ts";
import type { ClusterFlags } from "../flags.ts";
import { onHosts } from "../options.ts";
import { renderBundle } from "../render/bundle.ts";
import type { Verb } from "../run.ts";

interface BundleFlags extends ClusterFlags {
  readonly out?: string;
  readonly arch?: readonly string[];
}

export const bundleVerb: Verb<BundleFlags> = async (flags, terminal) => {
  const architectures = flags.arch?.flatMap((list) => list.split(",")) as BundleOptions["architectures"];
  const created = await onHosts(flags, terminal, (options) => bundle({ ...options, out: flags.out, architectures }));
  terminal.printResult(created, renderBundle);
  return 0;
};
