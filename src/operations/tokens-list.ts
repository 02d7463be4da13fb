import { chooseNames } from "../cluster/credentials/names.ts";
import { findBootstrapTokens, findTokens, type ListedToken } from "../cluster/credentials/tokens.ts";
import { readRecordedCluster } from "../cluster/recorded.ts";
import { refuseIfAny } from "../errors.ts";
import type { ClusterOptions, NameOptions } from "./options.ts";
import { withFleet } from "./session.ts";

export type { ListedToken };

export interface TokenList {
  /** A name is there twice if the hosts disagree on its value. */
  readonly tokens: readonly ListedToken[];
  /** The hosts that did not answer or have no record. */
  readonly unread: readonly string[];
}

/** The tokens and keys on the hosts that answer, within `limit`, and the API's bootstrap tokens. Never a value. */
export function tokensList(options: ClusterOptions & NameOptions): Promise<TokenList> {
  return withFleet(options, async (fleet) => {
    const { hosts, problems } = await readRecordedCluster(fleet, { only: fleet.chosen });
    if (hosts.length === 0) refuseIfAny(problems);
    const bootstrap = await findBootstrapTokens(hosts, fleet.channels, Date.now());
    for (const problem of [...problems, ...bootstrap.problems]) fleet.emit({ type: "warning", problem });

    const found = [...findTokens(hosts), ...bootstrap.tokens];
    const namesOf = ({ name, kind }: ListedToken): readonly string[] =>
      kind === "static" || kind === "bootstrap" ? [`${kind}-tokens`, name] : [name];
    const chosen = chooseNames(options.names, found.flatMap(namesOf), "token or key");
    return {
      tokens: found.filter((token) => namesOf(token).some((name) => chosen.has(name))),
      unread: problems.flatMap(({ host }) => host ?? []),
    };
  });
}
