import type { EncryptionSpec } from "../cluster.ts";
import type { SettingsReader } from "../reader.ts";
import { readVariable } from "../readings.ts";
import { settings } from "../settings/index.ts";

export function buildEncryption(read: SettingsReader): EncryptionSpec | undefined {
  if (!read.get("kube_encrypt_secret_data")) return undefined;
  const provider = read.get("kube_encryption_algorithm");
  const resources = read.get("kube_encryption_resources");
  const token = read.reading("kube_encrypt_token") ? read.get("kube_encrypt_token") : savedToken(read);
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

/** The key that Kubespray saved beside the inventory. */
function savedToken(read: SettingsReader): string | undefined {
  const { audiences, variablesOf } = read.source;
  const [host] = audiences["control-plane"];
  if (host === undefined) return undefined;
  const reading = readVariable("saved_encrypt_token", settings.kube_encrypt_token, host, variablesOf(host));
  if (reading?.problem) read.refusals.add(reading.problem);
  return reading?.value as string | undefined;
}
