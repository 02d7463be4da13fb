import type { Channels, Endpoint } from "../engine/channels.ts";
import { KubekeelError } from "../errors.ts";

const timeoutMs = 15_000;

interface Request {
  readonly method: "GET" | "POST" | "PATCH" | "DELETE";
  readonly path: string;
  readonly body?: object;
  readonly contentType?: string;
  readonly accept?: string;
  /** Statuses that are an answer, not a failure. The call then gives undefined. */
  readonly tolerate?: readonly number[];
}

export interface ApiObject {
  readonly apiVersion: string;
  readonly kind: string;
  readonly metadata: { readonly name: string; readonly namespace?: string };
}

interface Page<T> {
  readonly metadata?: { readonly continue?: string };
  readonly items?: readonly T[] | null;
}

interface ResourceList {
  readonly resources: readonly { readonly name: string; readonly kind: string; readonly namespaced: boolean }[];
}

/** The few calls that kubekeel makes. Each goes to the first server that answers, so all must be safe to repeat. */
export class KubernetesApi {
  readonly #channels: Channels;
  readonly #servers: readonly Endpoint[];

  constructor(channels: Channels, servers: readonly Endpoint[]) {
    this.#channels = channels;
    this.#servers = servers;
  }

  /** Undefined if there is no such object. */
  get<T>(path: string): Promise<T | undefined> {
    return this.#send({ method: "GET", path, tolerate: [404] });
  }

  /** Every object of a collection, page by page. `fields` is a field selector. */
  async *list<T = object>(
    collection: string,
    { fields, metadataOnly }: { readonly fields?: string; readonly metadataOnly?: boolean } = {},
  ): AsyncGenerator<T & Pick<ApiObject, "metadata">> {
    const accept = metadataOnly ? "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1" : undefined;
    const query = new URLSearchParams({ limit: "250", ...(fields && { fieldSelector: fields }) });
    for (;;) {
      const request = { method: "GET", path: `${collection}?${query}`, accept, tolerate: [404] } as const;
      const page = await this.#send<Page<T & Pick<ApiObject, "metadata">>>(request);
      yield* page?.items ?? [];
      if (!page?.metadata?.continue) return;
      query.set("continue", page.metadata.continue);
    }
  }

  /** False if an object of that name exists. */
  async create(collection: string, body: object): Promise<boolean> {
    return (await this.#send({ method: "POST", path: collection, body, tolerate: [409] })) !== undefined;
  }

  /** False if the patch names a `resourceVersion` that is no longer the object's. */
  async patch(path: string, body: object): Promise<boolean> {
    const contentType = "application/merge-patch+json";
    return (await this.#send({ method: "PATCH", path, body, contentType, tolerate: [409] })) !== undefined;
  }

  /** An object that is deleted or written by another meanwhile is no failure. */
  async patchIfThere(path: string, body: object): Promise<void> {
    const contentType = "application/merge-patch+json";
    await this.#send({ method: "PATCH", path, body, contentType, tolerate: [404, 409] });
  }

  async delete(path: string): Promise<void> {
    await this.#send({ method: "DELETE", path, tolerate: [404] });
  }

  /** Undefined once the pod is on its way out. Otherwise why the API will not let it go yet. */
  async evict(
    { namespace, name, uid }: { readonly namespace: string; readonly name: string; readonly uid: string },
    gracePeriodSeconds?: number,
  ): Promise<string | undefined> {
    // By its UID, since a StatefulSet's next pod has the same name.
    const deleteOptions = { gracePeriodSeconds, preconditions: { uid } };
    const body = { apiVersion: "policy/v1", kind: "Eviction", metadata: { namespace, name }, deleteOptions };
    const path = `/api/v1/namespaces/${namespace}/pods/${name}/eviction`;
    const answer = await this.#exchange({ method: "POST", path, body, tolerate: [400, 403, 404, 409, 429, 500] });
    return answer.status < 300 || answer.status === 404 ? undefined : messageOf(answer.status, answer.body);
  }

  /** Server-side apply. False while the server does not know the kind, as it may not just after its definition. */
  async apply(object: ApiObject, manager = "kubekeel"): Promise<boolean> {
    const { apiVersion, kind, metadata } = object;
    const base = apiVersion.includes("/") ? `/apis/${apiVersion}` : `/api/${apiVersion}`;
    const list = await this.get<ResourceList>(base);
    const resource = list?.resources.find((one) => one.kind === kind && !one.name.includes("/"));
    if (!resource) return false;
    const scope = resource.namespaced ? `/namespaces/${metadata.namespace ?? "default"}` : "";
    const path = `${base}${scope}/${resource.name}/${encodeURIComponent(metadata.name)}?fieldManager=${manager}&force=true`;
    await this.#send({ method: "PATCH", path, body: object, contentType: "application/apply-patch+yaml" });
    return true;
  }

  async #send<T>(request: Request): Promise<T | undefined> {
    const { status, body } = await this.#exchange(request);
    return status < 300 ? JSON.parse(body.toString()) : undefined;
  }

  async #exchange({
    method,
    path,
    body,
    contentType = "application/json",
    accept = "application/json",
    tolerate = [],
  }: Request): Promise<{ status: number; body: Buffer }> {
    const headers = {
      ":method": method,
      ":path": path,
      "content-type": contentType,
      accept,
      "user-agent": "kubekeel",
    };
    let failure = { host: this.#servers[0]?.host, cause: "no API server is known" };
    for (const server of this.#servers) {
      const answer = await this.#channels.to(server).request(headers, body ? JSON.stringify(body) : "", timeoutMs);
      if ("silence" in answer) {
        failure = { host: server.host, cause: answer.silence };
        continue;
      }
      const status = Number(answer.headers[":status"]);
      if (status < 300 || tolerate.includes(status)) return { status, body: answer.body };
      failure = {
        host: server.host,
        cause: `${method} ${path.replace(/\?.*/, "")}: ${messageOf(status, answer.body)}`,
      };
      if (status < 500 && status !== 429) break;
    }
    throw new KubekeelError({
      code: "api-request-failed",
      ...failure,
      fix: "see `kubekeel status`, then run the command again",
    });
  }
}

interface Status {
  readonly message?: string;
  readonly details?: { readonly causes?: readonly { readonly reason?: string; readonly message?: string }[] };
}

function messageOf(status: number, body: Buffer): string {
  try {
    const { message, details }: Status = JSON.parse(body.toString());
    // Only this cause names the budget that refuses an eviction.
    const budget = details?.causes?.find(({ reason }) => reason === "DisruptionBudget");
    return budget?.message ?? message ?? `HTTP ${status}`;
  } catch {
    return `HTTP ${status}`;
  }
}

export interface ApiHealth {
  readonly answers: boolean;
  /** Why it is not ready. */
  readonly fault?: string;
}

export async function probeApiServer(channels: Channels, server: Endpoint): Promise<ApiHealth> {
  const answer = await channels.to(server).request({ ":path": "/readyz" }, "", 5_000);
  if ("silence" in answer) return { answers: false, fault: answer.silence };
  const status = Number(answer.headers[":status"]);
  if (status === 200) return { answers: true };
  const failing = [...answer.body.toString().matchAll(/\[-\](\S+)/g)].map(([, check]) => check);
  return { answers: true, fault: failing.length > 0 ? `it fails the check ${failing.join(", ")}` : `HTTP ${status}` };
}
