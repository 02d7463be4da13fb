import { KubekeelError, listHosts, type Problem } from "../errors.ts";
import type { HostRecord } from "../host/record.ts";
import { tally } from "../pki/election.ts";
import { sealedSuffix, secretName } from "./format.ts";
import { fitsGlob, type SecretCopy, type SecretGroup, secretGroups } from "./secrets.ts";

export interface SecretHolder {
  readonly name: string;
  readonly record: HostRecord;
  readonly files: ReadonlyMap<string, string>;
  /** On a host that another tool has set up, with its own names for them. */
  readonly found?: { readonly secrets: readonly SecretCopy[] };
}

interface Copy extends SecretCopy {
  readonly host: string;
}

/** By `GROUP/BASENAME`. It refuses rather than make a backup that cannot be restored. `absences` may explain why. */
export function gatherSecrets(
  hosts: readonly SecretHolder[],
  absences: readonly Problem[] = [],
): ReadonlyMap<string, string> {
  const copies = hosts.flatMap((host) => {
    const own = host.found?.secrets ?? secretGroups(host.record.layout).map((group) => copyOn(host, group));
    return own.map((copy): Copy => ({ ...copy, host: host.name }));
  });
  const groups = new Set(copies.map(({ group }) => group));
  const unheld = hosts.map(({ record }) => record.cluster.distribution).find((own) => !groups.has(own));
  if (unheld) {
    const cause = `no control-plane host answers, so a backup would lack the keys of the ${unheld} cluster`;
    const fix = "bring one back; `kubekeel etcd ctl -- snapshot save FILE` saves etcd's data alone";
    throw new KubekeelError({ code: "secret-lost", cause, fix }, ...absences);
  }
  return new Map(
    [...groups]
      .sort()
      .flatMap((group) =>
        [...settleGroup(copies.filter((copy) => copy.group === group))].map(([name, text]) => [
          `${group}/${name}`,
          text,
        ]),
      ),
  );
}

function copyOn({ files }: SecretHolder, group: SecretGroup): SecretCopy {
  const own = [...files].flatMap(([path, text]) => {
    const name = path.startsWith(`${group.folder}/`) ? path.slice(group.folder.length + 1) : "";
    const isFit = secretName.test(`${group.group}/${name}`) && !name.endsWith(sealedSuffix) && text !== "";
    return isFit && group.patterns.some((glob) => fitsGlob(name, glob)) ? [[name, text] as const] : [];
  });
  return { ...group, files: new Map(own) };
}

/**
 * All from the host that agrees most with the others: file by file, a tie could pair one CA's certificate with
 * another's key. Only what that host lacks comes from the rest.
 */
function settleGroup(copies: readonly Copy[]): ReadonlyMap<string, string> {
  const needed = [...new Set(copies.flatMap((copy) => copy.needed))];
  const agreement = ({ files }: Copy): number =>
    needed.flatMap((name) => copies.filter((other) => files.has(name) && other.files.get(name) === files.get(name)))
      .length;
  const [best] = copies.toSorted((a, b) => agreement(b) - agreement(a) || b.files.size - a.files.size);
  const settled = new Map(best?.files);
  for (const name of needed.filter((one) => !settled.has(one))) {
    const votes = copies.flatMap(({ host, files }) =>
      files.has(name) ? [{ host, value: files.get(name) ?? "" }] : [],
    );
    const [winner] = tally(votes);
    if (!winner) {
      throw new KubekeelError({
        code: "secret-lost",
        cause: `${best?.folder}/${name} is on none of ${listHosts(copies.map(({ host }) => host))}, and a backup without it could not be restored`,
        fix: "put it back on one host, from an earlier backup",
      });
    }
    settled.set(name, winner.value);
  }
  return settled;
}
