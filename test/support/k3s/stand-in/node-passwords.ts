import { type Api, tolerating } from "./https.ts";
import { sha256 } from "./token.ts";

const secrets = "/api/v1/namespaces/kube-system/secrets";
const secretName = (node: string): string => `${node}.node-password.k3s`;

/** The first password that is shown for a name is kept, and no other is accepted for it. */
export async function acceptsPassword(api: Api, node: string, password: string): Promise<boolean> {
  const hash = btoa(sha256(password));
  const secret = { metadata: { name: secretName(node) }, immutable: true, data: { hash } };
  await api("POST", secrets, secret).catch(tolerating(409));
  return (await api("GET", `${secrets}/${secretName(node)}`)).data.hash === hash;
}

export async function forgetPassword(api: Api, node: string): Promise<void> {
  await api("DELETE", `${secrets}/${secretName(node)}`).catch(tolerating(404));
}
