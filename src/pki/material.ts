/**
 * The text of a key, certificate or token: as found on a host, or as a recipe that the keyring follows when a step
 * needs it. Recipes keep the planners pure, and spare `plan` the cost of making keys.
 */
export type Material = string | Recipe;

export type Recipe =
  | { readonly make: "key"; readonly id: string; readonly algorithm: "ec" | "rsa" }
  | { readonly make: "public-key"; readonly key: Material }
  | { readonly make: "authority"; readonly key: Material; readonly commonName: string; readonly days: number }
  | {
      readonly make: "certificate";
      readonly id: string;
      readonly key: Material;
      readonly signer: KeyPair;
      readonly profile: Profile;
    }
  /** A CA's certificate with new dates, under its own signature or another CA's. */
  | {
      readonly make: "recertified";
      readonly id: string;
      readonly of: string;
      readonly signer: KeyPair;
      readonly days: number;
    }
  | { readonly make: "token" | "encryption-key"; readonly id: string }
  /** What a service makes for itself, and so can be read only once it has started. */
  | { readonly make: "copy"; readonly host: string; readonly path: string }
  | { readonly make: "base64"; readonly of: Material }
  | { readonly make: "joined"; readonly parts: readonly Material[] };

export interface KeyPair<Text = Material> {
  readonly certificate: Text;
  readonly key: Text;
}

/** What a certificate must say. */
export interface Profile {
  readonly commonName: string;
  readonly organization?: string;
  /** DNS names and IP addresses. */
  readonly names?: readonly string[];
  readonly usages: readonly ("server" | "client")[];
  readonly days: number;
}

export function isKnown(material: Material): material is string {
  return typeof material === "string";
}

export function joined(...parts: readonly Material[]): Material {
  return parts.every(isKnown) ? parts.join("") : { make: "joined", parts };
}

export function base64(of: Material): Material {
  return isKnown(of) ? Buffer.from(of).toString("base64") : { make: "base64", of };
}
