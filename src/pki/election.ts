import { KubekeelError } from "../errors.ts";

export interface Vote {
  readonly host: string;
  readonly value: string;
}

export interface Tally {
  readonly value: string;
  readonly hosts: readonly string[];
}

/** The values with their hosts, most votes first. The order of the votes has no effect on the result. */
export function tally(votes: readonly Vote[]): readonly Tally[] {
  const hostsByValue = new Map<string, string[]>();
  for (const { host, value } of votes) {
    const hosts = hostsByValue.get(value) ?? [];
    hosts.push(host);
    hostsByValue.set(value, hosts);
  }
  return [...hostsByValue]
    .map(([value, hosts]) => ({ value, hosts: hosts.toSorted() }))
    .sort((a, b) => b.hosts.length - a.hosts.length || (a.value < b.value ? -1 : 1));
}

/** The secret that most hosts hold. A tie is refused once the secret is in use, since the wrong choice cannot be undone. */
export function electSecret(label: string, votes: readonly Vote[], inUse: boolean): string | undefined {
  const [first, second] = tally(votes);
  if (inUse && first && second && first.hosts.length === second.hosts.length) {
    const [these, those] = [first, second].map(({ hosts }) => [...new Set(hosts)].join(", ")).sort();
    throw new KubekeelError({
      code: "secret-conflict",
      cause: `${label} on ${these} differs from that on ${those}, and neither has a majority`,
      fix: "move the wrong one away; the next apply copies the other in its place",
    });
  }
  return first?.value;
}

export function lostSecret(label: string): KubekeelError {
  return new KubekeelError({
    code: "secret-lost",
    cause: `the cluster depends on ${label}, and no host has it`,
    fix: "put it back on one host, from a backup; or give the cluster up with `kubekeel reset`",
  });
}
