import { createHash, createPublicKey } from "node:crypto";
import type { KubernetesApi } from "./client.ts";

/** The `kid` of the tokens that this key, public or private, signs. */
export function keyIdOf(key: string): string {
  return createHash("sha256")
    .update(createPublicKey(key).export({ type: "spki", format: "der" }))
    .digest("base64url");
}

/** It needs only the token's first part, which is no secret. */
export function signerOf(token: string): string | undefined {
  try {
    return JSON.parse(Buffer.from(token.replace(/\..*/s, ""), "base64url").toString()).kid;
  } catch {
    return undefined;
  }
}

export interface TokenSecret {
  readonly namespace: string;
  readonly name: string;
  readonly isFilled: boolean;
  readonly signer?: string;
}

/** The Secrets that hold a service account's token, which never expires and which nothing renews by itself. */
export async function readTokenSecrets(api: KubernetesApi): Promise<readonly TokenSecret[]> {
  const found: TokenSecret[] = [];
  const fields = "type=kubernetes.io/service-account-token";
  for await (const { metadata, data } of api.list<{ data?: { token?: string } }>("/api/v1/secrets", { fields })) {
    const token = Buffer.from(data?.token ?? "", "base64").toString();
    const { namespace = "default", name } = metadata;
    found.push({ namespace, name, isFilled: token !== "", signer: signerOf(token) });
  }
  return found;
}
