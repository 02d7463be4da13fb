export interface Reference {
  readonly registry: string;
  readonly repository: string;
  readonly tag?: string;
  readonly digest?: string;
}

/** Only docker, and the kubelet, take a name with no registry to mean Docker Hub. */
export function withRegistry(image: string): string {
  const whole = /^([^/]*[.:][^/]*|localhost)\//.test(image) ? image : `docker.io/${image}`;
  return whole.replace(/^docker\.io\/(?=[^/]+$)/, "docker.io/library/");
}

export function parseReference(image: string): Reference {
  const [name = "", digest] = withRegistry(image).split("@");
  const [, registry = "", repository = "", tag] = /^([^/]+)\/([^:]+)(?::(.+))?$/.exec(name) ?? [];
  return { registry, repository, digest, tag: tag ?? (digest ? undefined : "latest") };
}

/** The name under which the kubelet looks for the image: with a digest, the tag does not count. */
export function runtimeName(image: string): string {
  const { registry, repository, tag, digest } = parseReference(image);
  return `${registry}/${repository}${digest ? `@${digest}` : `:${tag}`}`;
}
