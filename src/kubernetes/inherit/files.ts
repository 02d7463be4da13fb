import type { WantedFile } from "../../engine/wanted-files.ts";
import { refuseIfAny } from "../../errors.ts";
import type { HostState } from "../../host/state.ts";
import { tally } from "../../pki/election.ts";
import type { KubernetesSpec } from "../../spec/cluster.ts";
import type { InheritedCluster } from "../../spec/inheritance/node.ts";
import { componentNames, components } from "../layout.ts";
import type { Node } from "../node.ts";

/** What the control plane reads outside kubeadm's places. */
export function inheritedFiles(cluster: InheritedCluster | undefined): readonly string[] {
  return cluster ? [...cluster.files, ...(cluster.encryptionFile ? [cluster.encryptionFile] : [])] : [];
}

/** A host that joins the control plane gets what its inherited flags name. From then on the files are the operator's. */
export function copiedFiles(kubernetes: KubernetesSpec, node: Node, nodes: readonly Node[]): readonly WantedFile[] {
  const { inherited } = kubernetes;
  if (!inherited || !node.controlPlane || node.inherited?.adopted?.controlPlane) return [];
  const replaced = componentNames.flatMap((name) => {
    const { args, forgotten = [] } = kubernetes[components[name]];
    return [...Object.keys(args), ...forgotten].map((flag) => `${name}.${flag}`);
  });
  const lacking = inherited.files
    .filter((path) => !node.observed.files.has(path))
    .map((path) => {
      const copies = nodes.flatMap(({ host, observed }) => {
        const value = observed.files.get(path);
        return value === undefined ? [] : [{ host, value }];
      });
      return { path, content: tally(copies)[0]?.value, flag: inherited.neededFiles[path] };
    });
  refuseIfAny(
    lacking
      .filter(({ content, flag }) => content === undefined && flag && !replaced.includes(flag))
      .map(({ path, flag }) => ({
        code: "secret-lost",
        host: node.host,
        cause: `the control plane was adopted with a flag that names ${path}, and none of its hosts has that file`,
        fix: `put the file on one of them, or list ${flag} in kubekeel_forget`,
      })),
  );
  return lacking.flatMap(({ path, content }) =>
    content === undefined ? [] : [{ path, kind: "secret", content, note: "copied from its peers" } as const],
  );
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
