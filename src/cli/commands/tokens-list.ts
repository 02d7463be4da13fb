import { tokensList } from "../../operations/tokens-list.ts";
import type { ClusterFlags } from "../flags.ts";
import { onHosts } from "../options.ts";
import { renderTokens } from "../render/tokens.ts";
import type { Verb } from "../run.ts";

export const tokensListVerb: Verb<ClusterFlags> = async (flags, terminal, names) => {
  terminal.printResult(await onHosts(flags, terminal, (options) => tokensList({ ...options, names })), renderTokens);
  return 0;
};
