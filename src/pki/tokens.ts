import { electSecret, tally, type Vote } from "./election.ts";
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
export function settleTokens(
  accounts: readonly string[],
  holders: readonly TokenHolder[],
  inUse: boolean,
  revoked: readonly string[] = [],
  replaced: ReadonlySet<string> = new Set(),
): TokenSet {
  const listed = new Map<string, Vote[]>();
  const otherLines = new Set<string>();
  for (const { host, read } of holders) {
    // An account's first line is its token. A further one is the operator's, and no rival.
    const unseen = new Set(accounts);
    for (const line of read(tokenListName)?.split(/\r?\n/) ?? []) {
      const [token, account, ...rest] = line.split(",");
      if (!token || !account || rest.length === 0 || revoked.includes(account)) continue;
      if (unseen.delete(account)) listed.set(account, [...(listed.get(account) ?? []), { host, value: line }]);
      else otherLines.add(line);
    }
  }

  const tokens = new Map<string, Material>();
  const lines = accounts.map((account) => {
    if (replaced.has(account)) {
      const token: Material = { make: "token", id: account };
      tokens.set(account, token);
      const lines = listed.get(account) ?? [];
      for (const { value } of lines) otherLines.delete(value);
      // The groups that the operator gave the account stay.
      const [rest] = tally(lines.map(({ host, value }) => ({ host, value: value.replace(/^[^,]*/, "") })));
      return { account, text: joined(token, rest?.value ?? `,${account},${account}`, "\n") };
    }
    const label = `the token of ${account}`;
    // The lists are what the API servers accept, so they outrank the single files.
    const line = electSecret(label, listed.get(account) ?? [], inUse);
    const token: Material = line?.split(",")[0] ??
      electSecret(label, filedTokens(account, holders), inUse) ?? { make: "token", id: account };
    tokens.set(account, token);
    if (line) otherLines.delete(line);
    return { account, text: line ? `${line}\n` : joined(token, `,${account},${account}\n`) };
  });
  const others = [...otherLines].sort().map((line) => ({ account: line.split(",")[1] ?? "", text: `${line}\n` }));
  // By account, whoever's the line is: when a host leaves the inventory, the list stays as the API servers loaded it.
  const sorted = [...lines, ...others].sort((a, b) => Number(a.account > b.account) - Number(a.account < b.account));
  return { tokens, list: joined(...sorted.map(({ text }) => text)) };
}

function filedTokens(account: string, holders: readonly TokenHolder[]): readonly Vote[] {
  return holders.flatMap(({ host, read }) => {
    const value = read(tokenFileName(account))?.trim();
    return value && /^[\w.~+/=-]+$/.test(value) ? [{ host, value }] : [];
  });
}
