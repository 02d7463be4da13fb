import type { Channels } from "../../engine/channels.ts";
import { KubekeelError, type Problem } from "../../errors.ts";
import { pathsOf } from "../../k3s/layout.ts";
import { parseToken } from "../../k3s/tokens.ts";
import { KubernetesApi } from "../../kubernetes/client.ts";
import { keyDigest, secretsIn } from "../../kubernetes/encryption-config.ts";
import { encryptionKey } from "../../kubernetes/encryption-key.ts";
import type { RotatedKey } from "../../kubernetes/keeping.ts";
import { serviceAccountKey } from "../../kubernetes/service-account-key.ts";
import { keyIdOf } from "../../kubernetes/service-account-tokens.ts";
import { parseKey } from "../../pki/parse.ts";
import { holdingOf, type Phase, type RotationPaths, settlePhase } from "../../pki/rotation.ts";
import { tokenFileName, tokenListName } from "../../pki/tokens.ts";
import { adminAccess, apiEndpoints, noCredentials, type RecordedHost } from "../recorded.ts";

export interface ListedToken {
  /** As `tokens rotate` takes it. A static token goes by its account. */
  readonly name: string;
  readonly kind: "key" | "static" | "bootstrap" | "k3s";
  /** Of a key. A token may be a password that could be guessed from its digest, so it has none. */
  readonly fingerprint: string | null;
  /** When it was first written to any of `hosts`. Times are ISO 8601. */
  readonly since: string | null;
  readonly expires: string | null;
  /** Of a rotation that is under way. */
  readonly phase: Phase | null;
  /** None for one that lives in the API. */
  readonly hosts: readonly string[];
}

interface Copy extends Pick<ListedToken, "name" | "kind"> {
  readonly host: RecordedHost;
  /** Only to tell copies apart. */
  readonly value: string;
  readonly path: string;
  readonly rotation?: RotationPaths;
}

export function findTokens(hosts: readonly RecordedHost[]): readonly ListedToken[] {
  const alike = new Map<string, [Copy, ...Copy[]]>();
  for (const copy of [keysOn, staticTokensOn, k3sTokensOn].flatMap((find) => hosts.flatMap(find))) {
    const id = `${copy.name} ${copy.value}`;
    alike.set(id, [copy, ...(alike.get(id) ?? [])]);
  }
  return [...alike.values()].map((copies) => {
    const [{ name, kind, value, rotation }] = copies;
    const times = copies.flatMap(({ host, path }) => host.stats.get(path)?.modified ?? []);
    return {
      name,
      kind,
      fingerprint: kind === "key" ? value || null : null,
      since: times.length > 0 ? new Date(Math.min(...times) * 1000).toISOString() : null,
      expires: null,
      phase: settlePhase(rotation ? hosts.map((host) => holdingOf(host, rotation)) : []) ?? null,
      hosts: [...new Set(copies.map(({ host }) => host.name))].sort(),
    };
  });
}

function keysOn(host: RecordedHost): readonly Copy[] {
  const { node } = host.record.layout;
  const copyOf = ({ name, paths }: RotatedKey, fingerprint: (text: string) => string | undefined): readonly Copy[] => {
    if (!node) return [];
    const rotation = paths(node.certDir);
    const value = fingerprint(host.files.get(rotation.live) ?? "");
    return value ? [{ name, kind: "key", host, value, path: rotation.live, rotation }] : [];
  };
  return [
    ...copyOf(serviceAccountKey, (text) => parseKey(text) && keyIdOf(text).slice(0, 12)),
    ...copyOf(encryptionKey, (text) => secretsIn(text).map(keyDigest)[0]),
  ];
}

function staticTokensOn(host: RecordedHost): readonly Copy[] {
  return [...host.files]
    .filter(([path]) => path.endsWith(`/${tokenListName}`))
    .flatMap(([list, text]) =>
      text.split(/\r?\n/).flatMap((line): readonly Copy[] => {
        const [value, name] = line.split(",");
        if (!value || !name) return [];
        return [
          { name, kind: "static", host, value, path: list.slice(0, -tokenListName.length) + tokenFileName(name) },
        ];
      }),
    );
}

/** k3s writes its files at each start, so their times say nothing. Its keys are in its datastore, and are not read. */
function k3sTokensOn(host: RecordedHost): readonly Copy[] {
  const { k3s } = host.record.layout;
  if (k3s?.role !== "server") return [];
  const { issuedToken, issuedAgentToken } = pathsOf(k3s);
  const [token, agentToken] = [issuedToken, issuedAgentToken].map((path) => parseToken(host.files.get(path))?.password);
  if (!token) return [];
  const copy = (name: string, kind: Copy["kind"], value = ""): Copy => ({ name, kind, host, value, path: "" });
  return [
    copy("token", "k3s", token),
    ...(agentToken && agentToken !== token ? [copy("agent-token", "k3s", agentToken)] : []),
    copy(serviceAccountKey.name, "key"),
    ...(k3s.encryptsSecrets ? [copy(encryptionKey.name, "key")] : []),
  ];
}

interface BootstrapSecret {
  readonly metadata: { readonly creationTimestamp?: string };
  readonly data?: { readonly expiration?: string };
}

/** With the API down, the rest can still be listed. */
export async function findBootstrapTokens(
  hosts: readonly RecordedHost[],
  channels: Channels,
  now: number,
): Promise<{ readonly tokens: readonly ListedToken[]; readonly problems: readonly Problem[] }> {
  const tokens: ListedToken[] = [];
  const hasApi = hosts.some(({ record }) => record.roles.includes("control-plane"));
  const access = adminAccess(hosts, now);
  if (!access) return { tokens, problems: hasApi ? [noCredentials("Kubernetes")] : [] };
  const secrets = new KubernetesApi(channels, apiEndpoints(hosts, access)).list<BootstrapSecret>(
    "/api/v1/namespaces/kube-system/secrets",
    { fields: "type=bootstrap.kubernetes.io/token" },
  );
  try {
    for await (const { metadata, data } of secrets) {
      const expires = timeOf(Buffer.from(data?.expiration ?? "", "base64").toString());
      const since = timeOf(metadata.creationTimestamp ?? "");
      tokens.push({
        name: metadata.name,
        kind: "bootstrap",
        fingerprint: null,
        since,
        expires,
        phase: null,
        hosts: [],
      });
    }
    return { tokens, problems: [] };
  } catch (error) {
    if (!(error instanceof KubekeelError)) throw error;
    const [problem] = error.problems;
    return { tokens, problems: [{ ...problem, cause: `bootstrap tokens are not listed: ${problem.cause}` }] };
  }
}

function timeOf(text: string): string | null {
  return Number.isNaN(Date.parse(text)) ? null : new Date(text).toISOString();
}
