import { etcdClientFiles, pairPaths as etcdPairPaths } from "../etcd/layout.ts";
import { hasExpired } from "../pki/bundle.ts";
import { pairPaths } from "./layout.ts";
import type { Node } from "./node.ts";
import type { KubernetesSituation } from "./plan/situation.ts";

/** No API server is ready, and an expired certificate explains it for this host's. There is no availability to guard. */
export function hasLapsed({ review, health }: Pick<KubernetesSituation, "review" | "health">, node: Node): boolean {
  const { files, layout } = node.observed;
  const { authorityFile, pair } = etcdClientFiles(node.observed);
  const needed = [
    ...["ca", "apiserver"].map((name) => pairPaths(review.kubernetes.certDir, name)),
    { certificate: authorityFile },
    pair,
    etcdPairPaths(layout.etcdCertDir, `node-${node.host}`),
  ];
  const isDown = node.controlPlane && !health.objects && review.witnesses.length > 0;
  return isDown && needed.some(({ certificate }) => hasExpired(files.get(certificate), review.now));
}
