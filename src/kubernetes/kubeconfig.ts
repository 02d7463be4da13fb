import { base64, joined, type KeyPair, type Material } from "../pki/material.ts";
import { recent } from "../recent.ts";
import { fromYaml } from "./documents.ts";

export interface Kubeconfig {
  readonly cluster: string;
  readonly server: string;
  readonly authority: Material;
  readonly user: string;
  /** Default: `user@cluster`, as kubeadm has it. */
  readonly context?: string;
  readonly credentials: KeyPair | { readonly pairFile: string } | { readonly token: string };
}

/** Put together from parts, since some may be recipes. JSON's quoting is YAML's too. */
export function renderKubeconfig({ cluster, server, authority, user, context, credentials }: Kubeconfig): Material {
  const [clusterName, userName, contextName] = [cluster, user, context ?? `${user}@${cluster}`].map((name) =>
    JSON.stringify(name),
  );
  return joined(
    `apiVersion: v1
kind: Config
current-context: ${contextName}
contexts:
- name: ${contextName}
  context:
    cluster: ${clusterName}
    user: ${userName}
clusters:
- name: ${clusterName}
  cluster:
    server: ${server}
    certificate-authority-data: `,
    base64(authority),
    `
users:
- name: ${userName}
  user:
`,
    renderCredentials(credentials),
  );
}

function renderCredentials(credentials: Kubeconfig["credentials"]): Material {
  if ("token" in credentials) return `    token: ${JSON.stringify(credentials.token)}\n`;
  if ("pairFile" in credentials) {
    return `    client-certificate: ${credentials.pairFile}\n    client-key: ${credentials.pairFile}\n`;
  }
  const { certificate, key } = credentials;
  return joined("    client-certificate-data: ", base64(certificate), "\n    client-key-data: ", base64(key), "\n");
}

export interface FoundKubeconfig extends Partial<KeyPair<string>> {
  readonly server?: string;
  readonly authority?: string;
}

interface KubeconfigFile {
  readonly clusters?: readonly { readonly cluster?: Readonly<Record<string, unknown>> }[];
  readonly users?: readonly { readonly user?: Readonly<Record<string, unknown>> }[];
}

export function parseKubeconfig(text = ""): FoundKubeconfig {
  // The workers' differ in nothing else.
  return parseOnce(text.replace(/system:node:[\w.-]+/g, "node"));
}

const parseOnce = recent(String, (text: string): FoundKubeconfig => {
  const [file] = fromYaml<KubeconfigFile>(text);
  const cluster = file?.clusters?.[0]?.cluster;
  const user = file?.users?.[0]?.user;
  const decode = (data: unknown): string | undefined =>
    typeof data === "string" ? Buffer.from(data, "base64").toString() : undefined;
  return {
    server: typeof cluster?.server === "string" ? cluster.server : undefined,
    authority: decode(cluster?.["certificate-authority-data"]),
    certificate: decode(user?.["client-certificate-data"]),
    key: decode(user?.["client-key-data"]),
  };
});
