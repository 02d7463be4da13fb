import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { parse } from "yaml";
import { KubekeelError } from "../../errors.ts";
import { kubeconfig } from "../../operations/kubeconfig.ts";
import type { ClusterFlags } from "../flags.ts";
import { mergeKubeconfig } from "../merge-kubeconfig.ts";
import { onHosts } from "../options.ts";
import { printable } from "../render/printable.ts";
import type { Verb } from "../run.ts";

interface KubeconfigFlags extends ClusterFlags {
  readonly merge?: boolean;
  readonly replace?: boolean;
}

export const kubeconfigVerb: Verb<KubeconfigFlags> = async (flags, terminal) => {
  if (flags.replace && !flags.merge) {
    throw new KubekeelError({ code: "usage", cause: "--replace has no meaning alone", fix: "add --merge" });
  }
  const text = await onHosts(flags, terminal, kubeconfig);
  if (flags.merge) {
    terminal.printResult(mergeKubeconfig(text, kubeconfigPaths(), flags), (merged) => {
      const { context, path, current } = printable(merged);
      const hint = current ? "It is the current one." : `Switch to it with: kubectl config use-context ${context}`;
      return [`Merged the context ${context} into ${path}.`, hint];
    });
  } else if (terminal.json) {
    terminal.printJson(parse(text));
  } else {
    terminal.print([text.trimEnd()]);
  }
  return 0;
};

function kubeconfigPaths(): [string, ...string[]] {
  const [first, ...others] = (process.env.KUBECONFIG ?? "").split(delimiter).filter(Boolean);
  return [first ?? join(homedir(), ".kube", "config"), ...others];
}
