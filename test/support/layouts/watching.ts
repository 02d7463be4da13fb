import { expect } from "vitest";
import { type Problem, plan } from "../../../src/index.ts";
import { fileStamps, type Options, onEach, refusal, touched } from "../cluster.ts";
import type { TestLab } from "../lab.ts";

/** Resolves to a check that no file has been written since, and no service restarted. */
export async function watchHosts(lab: TestLab, hosts: readonly string[]): Promise<() => Promise<void>> {
  const script =
    "pgrep -x 'etcd|kubelet|kube-apiserver' || true; systemctl show -p MainPID 'k3s*'; [[ ! -e /var/lib/kubekeel ]]";
  const processes = () => onEach(lab, hosts, script);
  const [files, before] = [await fileStamps(lab, hosts), await processes()];
  return async () => {
    expect(touched(files, await fileStamps(lab, hosts))).toEqual([]);
    expect(await processes()).toEqual(before);
  };
}

/** What `plan` says it has found, and what it warns of, beside the lack of a backup. */
export async function reportOf(options: Options): Promise<{ found: readonly string[]; warnings: readonly Problem[] }> {
  const warnings: Problem[] = [];
  const onEvent = (event) => event.type === "warning" && warnings.push(event.problem);
  const problems = await refusal(plan({ ...options, onEvent }));
  expect(problems).toMatchObject([{ code: "foreign-cluster" }]);
  expect(warnings.at(-1)).toMatchObject({ code: "backup-missing" });
  return { found: problems[0].details, warnings: warnings.slice(0, -1) };
}
