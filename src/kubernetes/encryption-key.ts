import { provenance } from "../engine/pair-files.ts";
import { type RotationFiles, rotationFiles } from "../engine/rotation-files.ts";
import type { WantedFile } from "../engine/wanted-files.ts";
import { KubekeelError } from "../errors.ts";
import { electSecret, lostSecret, type Vote } from "../pki/election.ts";
import { joined, type Material } from "../pki/material.ts";
import type { Phase } from "../pki/rotation.ts";
import type { EncryptionSpec, KubernetesSpec } from "../spec/cluster.ts";
import { keyDigest, secretsIn, withKey } from "./encryption-config.ts";
import { copiesOf, type Keeping, type RotatedKey, settleRotation } from "./keeping.ts";
import type { Node } from "./node.ts";

const label = "the key that encrypts secrets at rest";

export const encryptionKey: RotatedKey = {
  name: "encryption-key",
  label,
  paths: (certDir) => {
    const stem = `${certDir}/secrets_encryption`;
    return { live: `${stem}.yaml`, next: `${stem}-next.key`, stage: `${stem}.stage` };
  },
};

export function encryptionConfigPath({ certDir }: Pick<KubernetesSpec, "certDir">): string {
  return encryptionKey.paths(certDir).live;
}

const places: Partial<Record<Phase, "second" | "first" | "only">> = { trust: "second", reissue: "first", drop: "only" };

export function encryptionFiles(keeping: Keeping): RotationFiles {
  const { kubernetes, holders, inUse } = keeping;
  const { encryption, certDir } = kubernetes;
  if (!encryption) return { wanted: [], unwanted: [] };
  const paths = encryptionKey.paths(certDir);
  const { phase, next } = settleRotation(keeping, encryptionKey, (text) => /^[\w+/=]{24,}$/.test(text));
  const place = phase && places[phase];

  // Each copy is brought to the phase before they are compared, so a phase that is half written is no conflict.
  // An adopted cluster's own file is the one in use. kubekeel's place links to it, but for just after a restore.
  const { encryptionFile: inUseAt = paths.live } = kubernetes.inherited ?? {};
  const [linked, others] = [copiesOf(paths.live, holders), copiesOf(inUseAt, holders)];
  const found = [...linked, ...others.filter(({ host }) => !linked.some((copy) => copy.host === host))].filter(
    ({ value }) => secretsIn(value).length > 0,
  );
  const copies = found.map(({ host, value }) => ({ host, value: next && place ? withKey(value, next, place) : value }));
  const held = electConfiguration(copies, paths.live, inUse);

  const isOtherKey = inUse && encryption.key !== undefined && !secretsIn(held ?? "").includes(encryption.key);
  const successor: Material = next ?? encryption.key ?? { make: "encryption-key", id: `the successor of ${label}` };
  const isRotatedTo = phase ? successor === encryption.key : keeping.intent.replace?.has(encryptionKey.name);
  if (isOtherKey && !isRotatedTo) {
    throw new KubekeelError({
      code: "secret-conflict",
      cause: `kube_encrypt_token is not ${label}, and would make them unreadable`,
      fix: "to change to it, run `kubekeel tokens rotate encryption-key`; else remove the setting, or its credentials file",
    });
  }

  const { wanted, unwanted } = rotationFiles(
    phase,
    paths.stage,
    [paths.next],
    [{ path: paths.next, kind: "secret", content: successor, note: provenance(successor) }],
  );
  const retiring = next && phase === "drop" ? found.map(({ value }) => withKey(value, next, "first")) : [];
  const live: WantedFile = {
    path: inUseAt,
    kind: "secret",
    content: inUse && held ? held : firstConfiguration(encryption, held),
    note: place && `the new key is ${place === "only" ? "the only one" : place}`,
    restarts: ["kube-apiserver"],
  };
  const link = inUseAt === paths.live ? [] : [{ path: paths.live, linkTo: inUseAt }];
  return { wanted: [...wanted, ...retiredFiles(keeping, retiring), live, ...link], unwanted };
}

/** A file in use is kept whole: the operator may have added a key to it by hand, which data now depends on. */
function electConfiguration(copies: readonly Vote[], path: string, inUse: boolean): string | undefined {
  const held = electSecret(label, copies, inUse);
  if (!inUse) return held;
  if (!held) throw lostSecret(label);
  const stray = copies.find(({ value }) => secretsIn(value).some((key) => !secretsIn(held).includes(key)));
  if (!stray) return held;
  throw new KubekeelError({
    code: "secret-conflict",
    host: stray.host,
    cause: `${path} holds a key that the other hosts lack, and data may have been written with it`,
    fix: "give all control-plane hosts the same keys",
  });
}

export function firstConfiguration({ resources, provider, key }: EncryptionSpec, held = ""): Material {
  return joined(
    `apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
- resources: ${JSON.stringify(resources)}
  providers:
  - ${provider}:
      keys:
      - name: key
        secret: "`,
    key ?? secretsIn(held)[0] ?? { make: "encryption-key", id: label },
    '"\n  - identity: {}\n',
  );
}

/** The former configurations that any holder keeps, by path. Snapshots from before a rotation need them. */
export function retiredConfigurations(holders: readonly Node[]): ReadonlyMap<string, string> {
  const files = holders.flatMap(({ observed }) => [...observed.files]);
  return new Map(files.filter(([path, text]) => /\/secrets_encryption-\w+\.retired$/.test(path) && text !== ""));
}

function retiredFiles({ kubernetes, holders }: Keeping, retiring: readonly string[]): readonly WantedFile[] {
  const pathOf = (text: string): string =>
    `${kubernetes.certDir}/secrets_encryption-${keyDigest(secretsIn(text).join())}.retired`;
  const fresh = retiring.filter((text) => new Set(secretsIn(text)).size > 1);
  const all = new Map([...fresh.map((text) => [pathOf(text), text] as const), ...retiredConfigurations(holders)]);
  return [...all].map(([path, content]) => ({ path, kind: "secret", content, note: "older snapshots need its keys" }));
}
