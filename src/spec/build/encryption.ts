import type { EncryptionSpec } from "../cluster.ts";
import type { SettingsReader } from "../reader.ts";

export function buildEncryption(read: SettingsReader): EncryptionSpec | undefined {
  if (!read.get("kube_encrypt_secret_data")) return undefined;
  const provider = read.get("kube_encryption_algorithm");
  const resources = read.get("kube_encryption_resources");
  const token = read.get("kube_encrypt_token");
  if (token === undefined) return { provider, resources };
  const key = Buffer.from(token);
  const lengths = provider === "secretbox" ? [32] : [16, 24, 32];
  if (!lengths.includes(key.length)) {
    read.refuse(["kube_encrypt_token", "kube_encryption_algorithm"], {
      code: "setting-invalid",
      cause: `kube_encrypt_token has ${key.length} bytes, and ${provider} takes ${lengths.join(" or ")}`,
      fix: "give a key of 32 characters, or none to have one made",
    });
  }
  return { provider, resources, key: key.toString("base64") };
}
