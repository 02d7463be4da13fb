import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { parseAllDocuments, type Tags } from "yaml";
import type { Download } from "../../artifacts/catalogue.ts";
import { withRegistry } from "../../artifacts/oci/reference.ts";
import type { Store } from "../../artifacts/store.ts";
import { KubekeelError } from "../../errors.ts";
import type { Strings } from "../../spec/cluster.ts";

export interface KubernetesObject {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace?: string; [field: string]: unknown };
  [field: string]: unknown;
}

export interface PodTemplate {
  metadata?: { annotations?: Strings };
  spec: { containers: Container[]; initContainers?: Container[]; volumes?: { name: string }[] };
}

export interface Container {
  name: string;
  image: string;
  args?: string[];
  env?: { name: string; value?: string }[];
  volumeMounts?: { name: string }[];
  securityContext?: Record<string, unknown>;
  livenessProbe?: { exec?: { command?: string[] } };
  readinessProbe?: { exec?: { command?: string[] } };
}

/** What pods refer to comes before them. Other kinds follow these, but for the plugin's own DaemonSet. */
const applyOrder = [
  "Namespace",
  "CustomResourceDefinition",
  "ServiceAccount",
  "ClusterRole",
  "Role",
  "ClusterRoleBinding",
  "RoleBinding",
  "Secret",
  "ConfigMap",
  "Service",
];

/** A release's objects, edited in place. Asking for a part that it lacks is an error, so no edit can miss. */
export class Manifest {
  readonly #release: string;
  #objects: KubernetesObject[];

  constructor(release: string, yaml: string) {
    this.#release = release;
    this.#objects = this.#parse(yaml);
  }

  static async fetch(download: Download, store: Store): Promise<Manifest> {
    const { path } = await store.fetch(download);
    return new Manifest(download.name, await readFile(path, "utf8"));
  }

  lacks(part: string): never {
    return this.#refuse(`lacks ${part}`);
  }

  ofKind(kind: string): KubernetesObject[] {
    return this.#objects.filter((object) => object.kind === kind);
  }

  object(kind: string, name: string): KubernetesObject {
    return this.ofKind(kind).find((object) => object.metadata.name === name) ?? this.lacks(`the ${kind} ${name}`);
  }

  remove(kind: string, name: string): void {
    const unwanted = this.object(kind, name);
    this.#objects = this.#objects.filter((object) => object !== unwanted);
  }

  pod(kind: string, name: string): PodTemplate {
    return podOf(this.object(kind, name)) ?? this.lacks(`a pod in the ${kind} ${name}`);
  }

  container(pod: PodTemplate, name: string): Container {
    return containersOf(pod).find((container) => container.name === name) ?? this.lacks(`the container ${name}`);
  }

  /** Changes keys that a ConfigMap already has. */
  editConfig(name: string, key: string, edit: (text: string) => string): void {
    const configMap = this.object("ConfigMap", name);
    const data = (configMap.data ?? {}) as Record<string, unknown>;
    const text = data[key];
    data[key] = typeof text === "string" ? edit(text) : this.lacks(`${key} in the ConfigMap ${name}`);
  }

  /** Pods read a ConfigMap only as they start; with its digest in their template, a change rolls them. */
  rollWithConfig(pod: PodTemplate, configMap: string): void {
    const digest = digestOf(this.object("ConfigMap", configMap).data);
    pod.metadata = { ...pod.metadata, annotations: { ...pod.metadata?.annotations, "kubekeel/config": digest } };
  }

  rewriteRegistries(rewrites: Strings): void {
    const containers = this.#objects.flatMap((object) => containersOf(podOf(object)));
    for (const container of containers) container.image = rewriteRegistry(container.image, rewrites);
  }

  /** A Job cannot be changed, and one that has expired would run again. So each stays, and is named for its spec. */
  runJobsOnce(): void {
    for (const job of this.ofKind("Job")) {
      const { ttlSecondsAfterFinished: _expiry, ...spec } = job.spec as Record<string, unknown>;
      job.spec = spec;
      job.metadata.name = `${job.metadata.name.replace(/-[0-9a-f]{10}$/, "")}-${digestOf(spec)}`;
    }
  }

  /** With the DaemonSet last, a run that dies halfway is not taken for a finished install. */
  inApplyOrder({ namespace, name }: { readonly namespace: string; readonly name: string }): KubernetesObject[] {
    const last = this.object("DaemonSet", name);
    if (last.metadata.namespace !== namespace) this.lacks(`the DaemonSet ${name} in the namespace ${namespace}`);
    const rank = ({ kind }: KubernetesObject): number =>
      applyOrder.includes(kind) ? applyOrder.indexOf(kind) : applyOrder.length;
    return [...this.#objects.filter((object) => object !== last).sort((a, b) => rank(a) - rank(b)), last];
  }

  #parse(yaml: string): KubernetesObject[] {
    // Kubernetes reads YAML 1.1, where the file mode 0400 is octal, but leaves dates and times as text.
    const customTags = (tags: Tags): Tags => tags.filter((tag) => typeof tag === "string" || !isTimeTag(tag));
    const documents = parseAllDocuments(yaml, { version: "1.1", customTags, uniqueKeys: false, logLevel: "silent" });
    return documents.flatMap((document) => {
      const [error] = document.errors;
      if (error) this.#refuse(`is not YAML at line ${error.linePos?.[0].line}`);
      const value: unknown = document.toJS();
      if (value === null) return [];
      return isKubernetesObject(value) ? [value] : this.#refuse("holds something that is no Kubernetes object");
    });
  }

  #refuse(fault: string): never {
    throw new KubekeelError({
      code: "artifact-invalid",
      cause: `the manifest of ${this.#release} ${fault}`,
      fix: "check that the mirror or cache holds the makers' own file, or use the plugin's default version",
    });
  }
}

export function containersOf(pod: PodTemplate | undefined): Container[] {
  return [...(pod?.spec.initContainers ?? []), ...(pod?.spec.containers ?? [])];
}

export function imagesIn(objects: readonly KubernetesObject[]): string[] {
  return [...new Set(objects.flatMap((object) => containersOf(podOf(object))).map(({ image }) => image))];
}

export function setEnvironment(container: Container, variables: Strings): void {
  const kept = (container.env ?? []).filter(({ name }) => !Object.hasOwn(variables, name));
  container.env = [...kept, ...Object.entries(variables).map(([name, value]) => ({ name, value }))];
}

function digestOf(value: unknown): string {
  return createHash("sha256").update(JSON.stringify(value)).digest("hex").slice(0, 10);
}

interface Workload {
  spec?: { template?: PodTemplate; jobTemplate?: Workload };
}

function podOf(object: KubernetesObject): PodTemplate | undefined {
  const { spec } = object as Workload;
  const pod = spec?.template ?? spec?.jobTemplate?.spec?.template;
  return Array.isArray(pod?.spec?.containers) ? pod : undefined;
}

function rewriteRegistry(image: string, rewrites: Strings): string {
  const whole = withRegistry(image);
  const [from, to] = Object.entries(rewrites).find(([registry]) => whole.startsWith(`${registry}/`)) ?? [];
  return from && to ? to.replace(/\/+$/, "") + whole.slice(from.length) : image;
}

function isTimeTag({ tag, format }: { tag: string; format?: string }): boolean {
  return format === "TIME" || tag.endsWith(":timestamp");
}

function isKubernetesObject(value: unknown): value is KubernetesObject {
  const { apiVersion, kind, metadata } = value as Partial<KubernetesObject>;
  return [apiVersion, kind, metadata?.name].every((field) => typeof field === "string");
}
