import { provenance } from "../engine/pair-files.ts";
import { type RotationFiles, rotationFiles } from "../engine/rotation-files.ts";
import type { WantedFile } from "../engine/wanted-files.ts";
import { electSecret, lostSecret } from "../pki/election.ts";
import { isKnown, type Material } from "../pki/material.ts";
import { parseKey, publicKeyOf } from "../pki/parse.ts";
import { hasReached, type Phase } from "../pki/rotation.ts";
import { copiesOf, type Keeping, type RotatedKey, settleRotation } from "./keeping.ts";

const label = "the service-account key";

export const serviceAccountKey: RotatedKey = {
  name: "service-account-key",
  label,
  paths: (certDir) => ({ live: `${certDir}/sa.key`, next: `${certDir}/sa-next.key`, stage: `${certDir}/sa.stage` }),
};

/** RSA, since some of the outside systems that accept service-account tokens know nothing else. */
function newKey(id: string): Material {
  return { make: "key", id, algorithm: "rsa" };
}

function publicPath({ kubernetes }: Keeping): string {
  return `${kubernetes.certDir}/sa.pub`;
}

export function serviceAccountFiles(keeping: Keeping): RotationFiles {
  const paths = serviceAccountKey.paths(keeping.kubernetes.certDir);
  const { phase, next } = settleRotation(keeping, serviceAccountKey, (text) => parseKey(text) !== undefined);
  const successor = next ?? newKey(`the successor of ${label}`);
  const { wanted, unwanted } = rotationFiles(
    phase,
    paths.stage,
    [paths.next],
    [{ path: paths.next, kind: "secret", content: successor, note: provenance(successor) }],
  );

  const key = next && hasReached(phase, "reissue") ? next : electKey(keeping, paths.live);
  const rotated = next && hasReached(phase, "trust") ? acceptedKeys(keeping, key, next, phase) : undefined;
  const own: readonly WantedFile[] = [
    {
      path: paths.live,
      kind: "secret",
      content: key,
      note: key === next ? "its successor" : provenance(key),
      restarts: ["kube-apiserver", "kube-controller-manager"],
    },
    {
      path: publicPath(keeping),
      kind: "certificate",
      content: rotated ?? (isKnown(key) ? publicKeyOf(key) : { make: "public-key", key }),
      note: rotated ? `the keys that are accepted in the ${phase} phase` : provenance(key),
      restarts: ["kube-apiserver"],
    },
  ];
  return { wanted: [...wanted, ...own], unwanted };
}

function electKey({ holders, inUse }: Keeping, path: string): Material {
  const copies = copiesOf(path, holders).filter(({ value }) => parseKey(value));
  const held = electSecret(label, copies, inUse);
  if (!held && inUse) throw lostSecret(label);
  return held ?? newKey(label);
}

/** Once the successor signs, all that is left of the old key is its public half in this very file. */
function acceptedKeys(keeping: Keeping, key: Material, next: string, phase: Phase | undefined): string {
  const successor = publicKeyOf(next);
  if (phase === "drop") return successor;
  if (isKnown(key) && key !== next) return publicKeyOf(key) + successor;
  const formers = copiesOf(publicPath(keeping), keeping.holders)
    .map(({ host, value }) => ({ host, value: value.replace(successor, "") }))
    .filter(({ value }) => value.includes("PUBLIC KEY"));
  return (electSecret(`the former half of ${publicPath(keeping)}`, formers, true) ?? "") + successor;
}
