import { createCipheriv, createDecipheriv, hkdfSync, randomBytes } from "node:crypto";
import { type Chunks, inBlocks, splitHead, startingWith } from "../artifacts/chunks.ts";
import { KubekeelError } from "../errors.ts";
import { damaged } from "./format.ts";

// age-encryption makes and opens the header, which is all that depends on keys. Its cipher for the payload is
// JavaScript, so the payload goes through OpenSSL's, in the blocks that https://age-encryption.org/v1 lays down.
const cipherName = "chacha20-poly1305";
const blockBytes = 64 * 1024;
const tagBytes = 16;
const saltBytes = 16;
const largestHeader = 256 * 1024;
const armorBegin = "-----BEGIN AGE ENCRYPTED FILE-----";

export function isEncrypted(head: Buffer): boolean {
  return head.toString("latin1", 0, 19) === "age-encryption.org/" || isArmored(head);
}

function isArmored(head: Buffer): boolean {
  return head.toString("utf8", 0, 256).trimStart().startsWith(armorBegin);
}

export async function* encrypt(plain: Chunks, recipients: readonly string[]): Chunks {
  const { header, fileKey } = await makeHeader(recipients);
  const salt = randomBytes(saltBytes);
  const key = payloadKey(fileKey, salt);
  yield Buffer.concat([header, salt]);
  let index = 0;
  for await (const { block, isLast } of inBlocks(plain, blockBytes)) {
    const cipher = createCipheriv(cipherName, key, nonceOf(index++, isLast), { authTagLength: tagBytes });
    yield cipher.update(block);
    cipher.final();
    yield cipher.getAuthTag();
  }
}

/** Binary or armored. No block is passed on before it has been authenticated, and each is a buffer of its own. */
export async function* decrypt(file: string, sealed: Chunks, identities: readonly string[]): Chunks {
  const start = await splitHead(sealed, 256);
  const whole = startingWith(start.head, start.rest);
  const { head, rest } = await splitHead(isArmored(start.head) ? unarmored(whole) : whole, largestHeader);
  const end = headerEnd(head);
  if (end === 0 || head.length < end + saltBytes) throw damaged(file, "its age header is cut short or altered");
  const key = payloadKey(
    await openHeader(file, head.subarray(0, end), identities),
    head.subarray(end, end + saltBytes),
  );

  const payload = startingWith(head.subarray(end + saltBytes), rest);
  let index = 0;
  for await (const { block, isLast } of inBlocks(payload, blockBytes + tagBytes)) {
    const plain = openBlock(key, nonceOf(index++, isLast), block);
    if (!plain) throw damaged(file, `it is ${isLast ? "cut short or " : ""}altered: block ${index} does not decrypt`);
    yield plain;
  }
}

async function makeHeader(recipients: readonly string[]): Promise<{ header: Buffer; fileKey: Uint8Array }> {
  const { Encrypter } = await import("age-encryption");
  const encrypter = new Encrypter();
  for (const recipient of recipients) encrypter.addRecipient(recipient);
  let fileKey: Uint8Array | undefined;
  // A recipient that adds nothing to the header, and so only learns the key.
  encrypter.addRecipient({
    wrapFileKey(key) {
      fileKey = Uint8Array.from(key);
      return [];
    },
  });
  const empty = Buffer.from(await encrypter.encrypt(""));
  if (!fileKey || recipients.length === 0) throw new Error("there is nobody to encrypt for");
  return { header: empty.subarray(0, headerEnd(empty)), fileKey };
}

async function openHeader(file: string, header: Buffer, identities: readonly string[]): Promise<Uint8Array> {
  const wrongKey = (cause: string): KubekeelError =>
    new KubekeelError({
      code: "backup-key",
      at: { file },
      cause,
      fix: "pass --identity with a file that holds the secret key of one of its recipients",
    });
  if (identities.length === 0) throw wrongKey("it is encrypted with age, and no key was given");
  const { Decrypter } = await import("age-encryption");
  const decrypter = new Decrypter();
  for (const identity of identities) decrypter.addIdentity(identity);
  return decrypter.decryptHeader(header).catch((error: Error) => {
    if (/no identity matched/.test(error.message))
      throw wrongKey("it is encrypted for none of the keys that were given");
    throw damaged(file, "its age header is altered");
  });
}

/** Zero if the line with the header's MAC is not there. */
function headerEnd(bytes: Buffer): number {
  const mac = bytes.indexOf("\n--- ");
  return mac < 0 ? 0 : bytes.indexOf("\n", mac + 1) + 1;
}

function payloadKey(fileKey: Uint8Array, salt: Uint8Array): Buffer {
  return Buffer.from(hkdfSync("sha256", fileKey, salt, "payload", 32));
}

function nonceOf(index: number, isLast: boolean): Buffer {
  const nonce = Buffer.alloc(12);
  nonce.writeUIntBE(index, 5, 6);
  nonce[11] = Number(isLast);
  return nonce;
}

function openBlock(key: Buffer, nonce: Buffer, block: Buffer): Buffer | undefined {
  if (block.length < tagBytes) return undefined;
  const decipher = createDecipheriv(cipherName, key, nonce, { authTagLength: tagBytes });
  decipher.setAuthTag(block.subarray(-tagBytes));
  const plain = decipher.update(block.subarray(0, -tagBytes));
  try {
    decipher.final();
    return plain;
  } catch {
    return undefined;
  }
}

/** Line ends and lengths may be anything, as after a trip through mail: age authenticates what comes out. */
async function* unarmored(armored: Chunks): Chunks {
  const { head, rest } = await splitHead(armored, 256);
  let pending = "";
  for await (const chunk of startingWith(head.subarray(head.indexOf(armorBegin) + armorBegin.length), rest)) {
    const [text = "", end] = Buffer.from(chunk).toString("latin1").split("-", 2);
    pending += text.replace(/\s+/g, "");
    const whole = pending.length - (pending.length % 4);
    yield Buffer.from(pending.slice(0, whole), "base64");
    pending = pending.slice(whole);
    if (end !== undefined) return;
  }
}
