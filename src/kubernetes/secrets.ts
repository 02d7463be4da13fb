import type { RotationFiles } from "../engine/rotation-files.ts";
import { encryptionFiles } from "./encryption-key.ts";
import type { Keeping } from "./keeping.ts";
import { serviceAccountFiles } from "./service-account-key.ts";
import { tokenFiles } from "./static-tokens.ts";

/** The keys and tokens that every control-plane host holds alike. No service reloads any of them. */
export function sharedSecrets(given: Omit<Keeping, "holders">, revoked: readonly string[]): RotationFiles {
  const keeping = { ...given, holders: given.nodes.filter(({ controlPlane }) => controlPlane) };
  const keys = [serviceAccountFiles(keeping), encryptionFiles(keeping)];
  return {
    wanted: [...keys.flatMap(({ wanted }) => wanted), ...tokenFiles(keeping, revoked)],
    unwanted: keys.flatMap(({ unwanted }) => unwanted),
  };
}
