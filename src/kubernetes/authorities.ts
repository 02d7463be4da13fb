import type { Intent } from "../engine/intent.ts";
import { isOwed } from "../engine/observed-host.ts";
import { authorityFiles, readPair } from "../engine/pair-files.ts";
import { type RotationFiles, successorFiles } from "../engine/rotation-files.ts";
import type { WantedFile } from "../engine/wanted-files.ts";
import type { Authority } from "../pki/authority.ts";
import { holdingOf, type RotationPaths, settlePhase } from "../pki/rotation.ts";
import { settleRotating } from "../pki/succession.ts";
import type { KubernetesSpec } from "../spec/cluster.ts";
import { type AuthorityName, authorityDays, authorityRows } from "./certificate-table.ts";
import { pairPaths } from "./layout.ts";
import type { Node } from "./node.ts";
import type { KubernetesReview } from "./review.ts";

export type Authorities = Readonly<Record<AuthorityName, Authority>>;

export const authorityNames: readonly AuthorityName[] = ["ca", "front-proxy-ca"];

/** The controller manager cannot sign with a file of two certificates, so during a rotation it has a pair of its own. */
export const signerName = "ca-signer";

export function rotationPaths(certDir: string, name: AuthorityName): RotationPaths {
  const keyOf = (file: string): string => pairPaths(certDir, file).key;
  return { live: keyOf(name), next: keyOf(`${name}-next`), stage: `${certDir}/${name}.stage` };
}

export function settleAuthorities(
  { certDir }: KubernetesSpec,
  nodes: readonly Node[],
  { inUse, now, intent }: { readonly inUse: boolean; readonly now: number; readonly intent: Intent },
): Authorities {
  const copiesOf = (name: string) =>
    nodes.map(({ host, observed }) => ({ host, ...readPair(observed, pairPaths(certDir, name)) }));
  const settle = (name: AuthorityName): Authority => {
    const { label, commonName, witness } = authorityRows[name];
    const leaves = copiesOf(witness).flatMap(({ host, certificate }) =>
      certificate ? [{ host, value: certificate }] : [],
    );
    const holdings = nodes.map(({ observed }) => holdingOf(observed, rotationPaths(certDir, name)));
    return settleRotating(
      { label, commonName, days: authorityDays, copies: copiesOf(name), leaves, inUse, now },
      {
        phase: settlePhase(holdings, intent.phases?.get(name)),
        isRetiring: intent.replace?.has(name),
        copies: copiesOf(`${name}-next`),
      },
    );
  };
  return { ca: settle("ca"), "front-proxy-ca": settle("front-proxy-ca") };
}

/** What a control-plane host holds of one authority. */
export function controlPlaneAuthority(certDir: string, name: AuthorityName, authority: Authority): RotationFiles {
  const { rotation, found, key } = authority;
  // Pods do not need the new CA while the old one vouches for it, which takes the old key.
  const concernsPods = found !== undefined || rotation?.phase === "drop" || (rotation?.phase === "trust" && !key);
  const restarts = [
    ...authorityRows[name].restarts,
    // It would reload the file, but only a restart tells when it has, and the next phase depends on that.
    ...(rotation ? ["kube-apiserver"] : []),
    ...(concernsPods ? [readersOf(name)] : []),
  ];
  // Without any key here, kubeadm takes the CA for an outside one, and refuses the certificates of its successor.
  const held = { ...authority, key: key ?? rotation?.next.key };
  const next = successorFiles(authority, rotationPaths(certDir, name).stage, pairPaths(certDir, `${name}-next`));
  const signer = name === "ca" ? signerFiles(certDir, authority) : { wanted: [], unwanted: [] };
  return {
    wanted: [...next.wanted, ...signer.wanted, ...authorityFiles(pairPaths(certDir, name), held, restarts)],
    unwanted: [...next.unwanted, ...signer.unwanted],
  };
}

function signerFiles(certDir: string, { rotation, certificate, key, former }: Authority): RotationFiles {
  const paths = pairPaths(certDir, signerName);
  if (!rotation) return { wanted: [], unwanted: Object.values(paths) };
  const isOld = key && (rotation.phase === "prepare" || rotation.phase === "trust");
  const pair = isOld ? { certificate: former ?? certificate, key } : rotation.next;
  const note = "what the controller manager signs with meanwhile";
  const wanted: readonly WantedFile[] = [
    { path: paths.key, kind: "secret", content: pair.key, note },
    {
      path: paths.certificate,
      kind: "certificate",
      content: pair.certificate,
      note,
      restarts: ["kube-controller-manager"],
    },
  ];
  return { wanted, unwanted: [] };
}

/** The name under which hosts owe it to the cluster's pods to tell them of a changed authority. */
export function readersOf(name: AuthorityName): string {
  return `${name}-readers`;
}

export function owesReaders({ apiServers, secrets }: KubernetesReview, name: AuthorityName): boolean {
  const debt = readersOf(name);
  return apiServers.some(({ node }) => isOwed(node.observed, debt) || secrets.get(node.host)?.owes.includes(debt));
}
