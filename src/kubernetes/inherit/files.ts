import type { WantedFile } from "../../engine/wanted-files.ts";
import type { HostState } from "../../host/state.ts";
import { tally } from "../../pki/election.ts";
import type { KubernetesSpec } from "../../spec/cluster.ts";
import type { InheritedCluster } from "../../spec/inheritance/node.ts";
import { copiesOf } from "../keeping.ts";
import type { Node } from "../node.ts";

/** What the control plane reads outside kubeadm's places. */
export function inheritedFiles(cluster: InheritedCluster | undefined): readonly string[] {
  return cluster ? [...cluster.files, ...(cluster.encryptionFile ? [cluster.encryptionFile] : [])] : [];
}

/** A host that joins the control plane gets what its inherited flags name. From then on the files are the operator's. */
export function copiedFiles({ inherited }: KubernetesSpec, node: Node, nodes: readonly Node[]): readonly WantedFile[] {
  if (!inherited || !node.controlPlane || node.inherited?.adopted?.controlPlane) return [];
  return inherited.files.flatMap((path): readonly WantedFile[] => {
    const [commonest] = node.observed.files.has(path) ? [] : tally(copiesOf(path, nodes));
    return commonest ? [{ path, kind: "secret", content: commonest.value, note: "copied from its peers" }] : [];
  });
}

/** An adopted node's files keep their modes, too, until their content changes. */
export function unlessInPlace({ inherited, observed }: Node, wanted: readonly WantedFile[]): readonly WantedFile[] {
  if (!inherited?.adopted) return wanted;
  return wanted.filter((file) => "linkTo" in file || observed.files.get(file.path) !== file.content);
}

/** Whether an adopted node's units start at boot is not kubekeel's to change: some have no such switch. */
export function withUnitsAsTheyAre({ inherited, observed }: Node): HostState {
  if (!inherited?.adopted) return observed;
  return { ...observed, units: new Map([...observed.units].map(([name, unit]) => [name, { ...unit, enabled: true }])) };
}
