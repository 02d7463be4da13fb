import { get } from "../http.ts";
import { HttpFailure, type HttpOptions } from "../line.ts";
import { readStart } from "../remote.ts";
import { storedLogin } from "./login.ts";
import type { Reference } from "./reference.ts";

export interface RegistryOptions {
  /** By registry: the roots of the APIs to ask in its place, in order. Each ends where `/v2` would. */
  readonly registryMirrors?: Readonly<Record<string, readonly string[]>>;
}

/** As for containerd, the registry itself comes last. As for docker, one on loopback needs no TLS. */
export function repositoriesOf(reference: Reference, options: RegistryOptions & HttpOptions): readonly Repository[] {
  const { registry, repository } = reference;
  const isLoopback = /^(localhost|127(\.\d+){3})(:|$)/.test(registry);
  const own = (isLoopback ? ["https", "http"] : ["https"]).map(
    (scheme) => `${scheme}://${registry === "docker.io" ? "registry-1.docker.io" : registry}/v2`,
  );
  const roots = new Set([...(options.registryMirrors?.[registry] ?? []), ...own]);
  return [...roots].map((root) => new Repository(root, repository, options));
}

/** One repository on one server of the OCI distribution API. */
export class Repository {
  readonly url: URL;
  readonly #name: string;
  readonly #options: HttpOptions;
  #authorization: string | undefined;

  constructor(root: string, name: string, options: HttpOptions) {
    this.url = new URL(`${root}/${name}/`);
    this.#name = name;
    this.#options = options;
  }

  /** Logs in when the server asks for it, which it does again whenever a token has expired. */
  async request<T>(
    path: string,
    send: (url: URL, headers: Readonly<Record<string, string>>) => Promise<T>,
  ): Promise<T> {
    const attempt = (): Promise<T> =>
      send(new URL(path, this.url), this.#authorization ? { authorization: this.#authorization } : {});
    try {
      return await attempt();
    } catch (error) {
      if (!(error instanceof HttpFailure) || error.status !== 401 || !error.challenge) throw error;
      this.#authorization = await this.#answer(error.challenge);
      return attempt();
    }
  }

  async #answer(challenge: string): Promise<string | undefined> {
    const login = await storedLogin(this.url.host, this.#options.env);
    if (!/^Bearer /i.test(challenge)) return login;

    const { realm = "", service } = Object.fromEntries(
      [...challenge.matchAll(/(\w+)="([^"]*)"/g)].map(([, name = "", value]) => [name.toLowerCase(), value]),
    );
    const url = URL.canParse(realm) ? new URL(realm) : undefined;
    if (url?.protocol !== "https:" && url?.protocol !== this.url.protocol) {
      throw new HttpFailure("it names no HTTPS server to get a token from", { mayPass: false });
    }
    if (service) url.searchParams.set("service", service);
    url.searchParams.set("scope", `repository:${this.#name}:pull`);
    const text = await get(url, { ...this.#options, headers: login ? { authorization: login } : {} }, readStart);
    const token = /"(?:access_)?token"\s*:\s*("[^"]+")/.exec(text)?.[1];
    if (!token) throw new HttpFailure("its token server gave no token", { mayPass: false });
    return `Bearer ${JSON.parse(token)}`;
  }
}
