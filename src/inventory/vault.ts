import { basename, extname } from "node:path";
import { KubekeelError, type Origin } from "../errors.ts";
import { isProgram, runProgram } from "./programs.ts";
import { decode, expandPath, readBytes, type Surroundings, shownPath } from "./text.ts";
import type { InventoryOptions } from "./types.ts";

type Crypto = typeof import("node:crypto");

const envelope = /^\$ANSIBLE_VAULT;\s*1\.[12]\s*;\s*AES256(?:;([^\n]*))?\s*\n([\s\da-f]+)$/i;
const payload = /^((?:[\da-f]{2})+)\n([\da-f]{64})\n([\da-f]+)$/i;

interface Password {
  readonly label: string;
  readonly bytes: Buffer;
}

export interface Vault {
  decrypt(ciphertext: string, at: Origin): Buffer;
}

export function isVaulted(text: string): boolean {
  return text.startsWith("$ANSIBLE_VAULT;");
}

/** Gets every password now, since values are decrypted later, when nothing can be asked. */
export async function openVault(
  ids: readonly string[],
  ask: InventoryOptions["askVaultPassword"],
  around: Surroundings,
): Promise<Vault> {
  if (ids.length === 0) return { decrypt: refuseWithoutPassword };
  const crypto = await import("node:crypto");
  const passwords: Password[] = [];
  for (const id of new Set(ids)) passwords.push(await readPassword(id, ask, around));

  // Deriving a key is slow on purpose, and one value is read for many hosts.
  const opened = new Map<string, Buffer>();
  return {
    decrypt(ciphertext: string, at: Origin): Buffer {
      const plain = opened.get(ciphertext) ?? decrypt(ciphertext, at, passwords, crypto);
      opened.set(ciphertext, plain);
      return plain;
    },
  };
}

function passwordProblem(at: Origin | undefined, cause: string): KubekeelError {
  const fix = "give the password with --vault-password-file, --vault-id or --ask-vault-pass";
  return new KubekeelError({ code: "vault-password", at, cause, fix });
}

function refuseWithoutPassword(_ciphertext: string, at: Origin): never {
  throw passwordProblem(at, "this is vaulted, and no vault password was given");
}

export function isPrompt(id: string): boolean {
  return /^(?:[^@]*@)?prompt$/.test(id);
}

async function readPassword(
  id: string,
  ask: InventoryOptions["askVaultPassword"],
  around: Surroundings,
): Promise<Password> {
  // An `@` after a slash belongs to the path.
  const [, named, place = id] = /^([^@/]*)@(.*)$/s.exec(id) ?? [];
  const label = named || "default";
  if (isPrompt(id)) {
    if (!ask) throw passwordProblem(undefined, "the vault password cannot be asked for here");
    return { label, bytes: Buffer.from((await ask(label)).trim()) };
  }

  const path = expandPath(place, around);
  const file = shownPath(path, around.cwd);
  const isClient = basename(path, extname(path)).endsWith("-client");
  const bytes = isProgram(path)
    ? Buffer.from(
        (await runProgram(path, isClient ? ["--vault-id", label] : [], file, around)).replace(/^[\r\n]+|[\r\n]+$/g, ""),
      )
    : passwordIn(path, file);
  if (bytes.length === 0) throw passwordProblem({ file }, "the vault password is empty");
  return { label, bytes };
}

/** A password may be any bytes, so only a file with a byte-order mark is taken for text. */
function passwordIn(path: string, file: string): Buffer {
  let bytes: Buffer;
  try {
    bytes = readBytes(path, file);
  } catch (error) {
    throw error instanceof KubekeelError
      ? passwordProblem({ file }, `the vault password file ${error.problems[0].cause}`)
      : error;
  }
  if (/^(?:efbbbf|fffe|feff)/.test(bytes.toString("hex", 0, 3))) return Buffer.from(decode(bytes, file).trim());
  return Buffer.from(bytes.toString("latin1").replace(/^[\t-\r ]+|[\t-\r ]+$/g, ""), "latin1");
}

/** Ansible's AES256: PBKDF2-SHA256 yields a cipher key, an HMAC key and a counter for AES-CTR. */
function decrypt(ciphertext: string, at: Origin, passwords: readonly Password[], crypto: Crypto): Buffer {
  const [, label, body = ""] = envelope.exec(ciphertext.trim()) ?? [];
  const parts = payload.exec(Buffer.from(body.replace(/\s/g, ""), "hex").toString("latin1"));
  const [salt, signature, sealed] = (parts?.slice(1) ?? []).map((hex) => Buffer.from(hex, "hex"));
  if (!salt || !signature || !sealed || sealed.length % 16 !== 0) {
    const fix = "paste the whole output of ansible-vault again, below `!vault |` for a single value";
    throw new KubekeelError({ code: "vault-invalid", at, cause: "the vaulted text is damaged", fix });
  }

  // As in Ansible, a label is only a hint at which password to try first.
  const likeliestFirst = passwords.toSorted((a, b) => Number(b.label === label) - Number(a.label === label));
  for (const { bytes } of likeliestFirst) {
    const keys = crypto.pbkdf2Sync(bytes, salt, 10_000, 80, "sha256");
    const expected = crypto.createHmac("sha256", keys.subarray(32, 64)).update(sealed).digest();
    if (!crypto.timingSafeEqual(expected, signature)) continue;
    const padded = crypto.createDecipheriv("aes-256-ctr", keys.subarray(0, 32), keys.subarray(64)).update(sealed);
    return padded.subarray(0, padded.length - (padded.at(-1) ?? 0));
  }
  throw passwordProblem(at, `no vault password that was given fits${label ? ` the vault ID ${label}` : ""}`);
}
