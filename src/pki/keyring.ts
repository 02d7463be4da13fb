import { generateKeyPair, randomBytes, randomInt } from "node:crypto";
import { promisify } from "node:util";
import { isKnown, type KeyPair, type Material, type Recipe } from "./material.ts";
import { publicKeyOf } from "./parse.ts";

/** Follows recipes, each once, so that every host which shares a secret gets the same one. It lives in memory only. */
export class Keyring {
  readonly #made = new Map<string, Promise<string>>();
  readonly #read?: (host: string, path: string) => Promise<string>;

  constructor(read?: (host: string, path: string) => Promise<string>) {
    this.#read = read;
  }

  async text(material: Material): Promise<string> {
    if (isKnown(material)) return material;
    const id = identify(material);
    if (id === undefined) return this.#make(material);
    const made = this.#made.get(id) ?? this.#make(material);
    this.#made.set(id, made);
    return made;
  }

  async pair({ certificate, key }: KeyPair): Promise<KeyPair<string>> {
    return { certificate: await this.text(certificate), key: await this.text(key) };
  }

  clear(): void {
    this.#made.clear();
  }

  async #make(recipe: Recipe): Promise<string> {
    switch (recipe.make) {
      case "key":
        return generateKey(recipe.algorithm);
      case "public-key":
        return publicKeyOf(await this.text(recipe.key));
      case "authority": {
        const { issueAuthority } = await import("./issue.ts");
        return issueAuthority(await this.text(recipe.key), recipe.commonName, recipe.days);
      }
      case "certificate": {
        const { issueCertificate } = await import("./issue.ts");
        return issueCertificate(await this.text(recipe.key), recipe.profile, await this.pair(recipe.signer));
      }
      case "recertified": {
        const { recertify } = await import("./issue.ts");
        return recertify(recipe.of, await this.pair(recipe.signer), recipe.days);
      }
      case "token":
        return randomWord(32);
      case "encryption-key":
        return randomBytes(32).toString("base64");
      case "copy":
        if (!this.#read) throw new Error("this keyring reaches no host");
        return this.#read(recipe.host, recipe.path);
      case "base64":
        return Buffer.from(await this.text(recipe.of)).toString("base64");
      case "joined":
        return (await Promise.all(recipe.parts.map((part) => this.text(part)))).join("");
    }
  }
}

/** Only recipes with chance in them need an identity: the others give the same text every time. */
function identify(recipe: Recipe): string | undefined {
  if (recipe.make === "authority") return `authority ${recipe.commonName}`;
  return "id" in recipe ? `${recipe.make} ${recipe.id}` : undefined;
}

async function generateKey(algorithm: "ec" | "rsa"): Promise<string> {
  const generate = promisify(generateKeyPair);
  const { privateKey } = await (algorithm === "ec"
    ? generate("ec", { namedCurve: "P-256" })
    : generate("rsa", { modulusLength: 2048 }));
  return privateKey.export({ type: "pkcs8", format: "pem" }).toString();
}

/** Lower-case letters and digits, as bootstrap tokens require. */
export function randomWord(length: number): string {
  return Array.from({ length }, () => randomInt(36).toString(36)).join("");
}
