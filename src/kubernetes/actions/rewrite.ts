import pLimit from "p-limit";
import type { ActionContext } from "../../engine/action.ts";
import type { Endpoint } from "../../engine/channels.ts";
import { KubernetesApi } from "../client.ts";

const writesAtOnce = 8;
const reportEvery = 200;

export interface Rewrite {
  readonly api: readonly Endpoint[];
  /** As an EncryptionConfiguration names them. */
  readonly resources: readonly string[];
}

interface ApiService {
  readonly spec: { readonly group?: string; readonly version: string; readonly service?: object | null };
}

interface ResourceList {
  readonly resources?: readonly { readonly name: string; readonly verbs?: readonly string[] }[];
}

interface Collection {
  readonly base: string;
  readonly name: string;
}

/** An API server stores an unchanged object again if another key than its first encrypts it. */
export async function rewriteObjects({ api: servers, resources }: Rewrite, context: ActionContext): Promise<void> {
  const api = new KubernetesApi(context.channels, servers);
  const limit = pLimit(writesAtOnce);
  for (const { base, name } of await findCollections(api, resources)) {
    // All names first: the token for a list's next page expires in minutes.
    const paths: string[] = [];
    for await (const { metadata } of api.list(`${base}/${name}`, { metadataOnly: true })) {
      const scope = metadata.namespace ? `/namespaces/${metadata.namespace}` : "";
      paths.push(`${base}${scope}/${name}/${encodeURIComponent(metadata.name)}`);
    }
    for (let done = 0; done < paths.length; done += reportEvery) {
      context.signal.throwIfAborted();
      context.waitingFor(`${paths.length - done} ${name} to be rewritten`);
      await Promise.all(paths.slice(done, done + reportEvery).map((path) => limit(() => api.patchIfThere(path, {}))));
    }
  }
}

/** An aggregated server has its own storage, so it is not asked, and may be down. */
async function findCollections(api: KubernetesApi, patterns: readonly string[]): Promise<readonly Collection[]> {
  const wanted = patterns.map((pattern) => {
    const [name, ...group] = pattern.split(".");
    return { name, group: group.join(".") };
  });
  const found = new Map<string, Collection>();
  for await (const { spec } of api.list<ApiService>("/apis/apiregistration.k8s.io/v1/apiservices")) {
    const { group = "", version, service } = spec;
    const names = wanted.filter((one) => one.group === group || one.group === "*").map(({ name }) => name);
    if (service || names.length === 0) continue;
    const base = group ? `/apis/${group}/${version}` : `/api/${version}`;
    for (const { name, verbs = [] } of (await api.get<ResourceList>(base))?.resources ?? []) {
      const isStored = !name.includes("/") && verbs.includes("list") && verbs.includes("patch");
      if (isStored && (names.includes(name) || names.includes("*"))) found.set(`${name}.${group}`, { base, name });
    }
  }
  return [...found.values()];
}
