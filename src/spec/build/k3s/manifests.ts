import { basename } from "node:path";
import { problemsOf } from "../../../errors.ts";
import type { K3sSpec } from "../../k3s.ts";
import type { SettingsReader } from "../../reader.ts";

/** k3s writes these anew at every start. */
const packaged = /^(ccm|coredns|local-storage|rolebindings|runtimes|traefik)\.yaml$/;

const sources = [
  ["extra_manifests", "files"],
  ["k3s_server_manifests_templates", "templates"],
] as const;

/** Templates get the variables of `host`, since all servers must have the same files. */
export function buildManifests(read: SettingsReader, host: string): K3sSpec["manifests"] {
  const manifests = new Map<string, string>();
  for (const [setting, folder] of sources) {
    for (const file of read.get(setting) ?? []) {
      const name = basename(file).replace(/\.j2$/, "");
      const refuse = (why: string, fix: string): void =>
        read.refuse([setting], { code: "setting-invalid", cause: `${file} in ${setting} ${why}`, fix });

      if (!/^\w[\w.+-]*\.(ya?ml|json|skip)$/.test(name)) {
        refuse("has a name that k3s would pass over", "name it with letters, digits and ._-, ending in .yaml or .json");
      } else if (packaged.test(name) || manifests.has(name)) {
        refuse(`has the name of ${manifests.has(name) ? "another manifest" : "one of k3s's own"}`, "rename it");
      } else {
        try {
          const content = read.source.variablesOf(host).file(file, folder);
          if (content !== undefined) manifests.set(name, content);
          else refuse("is no file", `give its whole path, or one from the current directory or its ${folder}/`);
        } catch (error) {
          const awaitsFacts = ({ code }: { code: string }) =>
            read.source.awaitsFacts && code === "template-needs-facts";
          read.refusals.add(...problemsOf(error).filter((problem) => !awaitsFacts(problem)));
        }
      }
    }
  }
  return [...manifests].sort(([a], [b]) => (a < b ? -1 : 1)).map(([name, content]) => ({ name, content }));
}
