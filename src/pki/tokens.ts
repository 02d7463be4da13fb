import { electSecret, type Vote } from "./election.ts";
import { joined, type Material } from "./material.ts";

export const tokenListName = "known_tokens.csv";

export function tokenFileName(account: string): string {
  return `${account}.token`;
}

export interface TokenHolder {
  readonly host: string;
  /** The content of a file in the token directory. */
  readonly read: (name: string) => string | undefined;
}

export interface TokenSet {
  /** The API server's `--token-auth-file`. */
  readonly list: Material;
  readonly tokens: ReadonlyMap<string, Material>;
}

/** One set for all holders. Existing tokens are kept, and so are lines that the operator added to any holder's list. */
export function settleTokens(accounts: readonly string[], holders: readonly TokenHolder[], inUse: boolean): TokenSet {
  const wanted = new Set(accounts);
  const listed = new Map<string, Vote[]>();
  const otherLines = new Set<string>();
  for (const { host, read } of holders) {
    for (const line of read(tokenListName)?.split(/\r?\n/) ?? []) {
      const [token, account, ...rest] = line.split(",");
      if (!token || !account || rest.length === 0) continue;
      if (wanted.has(account)) listed.set(account, [...(listed.get(account) ?? []), { host, value: line }]);
      else otherLines.add(line);
    }
  }

  const tokens = new Map<string, Material>();
  const lines = accounts.toSorted().map((account) => {
    const label = `the token of ${account}`;
    // The lists are what the API servers accept, so they outrank the single files.
    const line = electSecret(label, listed.get(account) ?? [], inUse);
    const token: Material = line?.split(",")[0] ??
      electSecret(label, filedTokens(account, holders), inUse) ?? { make: "token", id: account };
    tokens.set(account, token);
    return line ? `${line}\n` : joined(token, `,${account},${account}\n`);
  });
  return { tokens, list: joined(...lines, ...[...otherLines].sort().map((line) => `${line}\n`)) };
}

function filedTokens(account: string, holders: readonly TokenHolder[]): readonly Vote[] {
  return holders.flatMap(({ host, read }) => {
    const value = read(tokenFileName(account))?.trim();
    return value && /^[\w.~+/=-]+$/.test(value) ? [{ host, value }] : [];
  });
}
