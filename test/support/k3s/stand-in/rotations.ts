// What a running server does when it is asked to replace a CA, the token or a key. Others learn of it as they restart.
import { createPrivateKey, randomBytes, X509Certificate } from "node:crypto";
import { loadShared, saveShared } from "./bootstrap.ts";
import { type Certificates, encryptionFile, passwordsFile, type SharedFiles } from "./certificates.ts";
import { readIfThere, write } from "./machine.ts";
import type { Server } from "./supervisor.ts";
import { blocksOf, formatToken, rootOf, sha256 } from "./token.ts";

export const encryptionAnnotation = "k3s.io/encryption-config-hash";

/** A file that is not given stays as this server's disk has it. */
export async function replaceAuthorities(server: Server, given: SharedFiles, isForced: boolean): Promise<void> {
  const present = await server.certificates.shared();
  const files = { ...present, ...given };
  for (const [file, { content }] of isForced ? [] : Object.entries(given)) {
    const former = blocksOf(present[file]?.content ?? "");
    if (file === "service.key" && !blocksOf(content).includes(former[0] ?? "")) {
      throw new Error("old ServiceAccount signing key not in new ServiceAccount key list");
    }
    if (!file.endsWith(".crt")) continue;
    const [first = "", ...others] = blocksOf(content);
    if (others.length === 0) throw new Error("new CA bundle contains only a single certificate");
    if (!rootOf(first, former)) throw new Error("new CA cert cannot be verified using old CA chain");
    const key = createPrivateKey(files[file.replace(/crt$/, "key")]?.content ?? "");
    if (!new X509Certificate(first).checkPrivateKey(key)) throw new Error("new CA cert and key cannot be loaded");
  }
  await saveShared(server.store, files, server.storeKey);
}

export function passwordLines({ server, node }: Server["passwords"]): string {
  return `${node},node,node,k3s:agent\n${server},server,server,k3s:server\n`;
}

/** Until it restarts, the server lets in whom it let in before. */
export async function rotateToken(server: Server, password: string): Promise<void> {
  const { certificates, passwords, store } = server;
  const former = /^(.*),server,server,/m.exec(certificates.read(passwordsFile))?.[1] ?? "";
  const node = passwords.node === passwords.server ? password : passwords.node;
  write(certificates.path(passwordsFile), passwordLines({ server: password, node }));
  write(certificates.path("../token"), `${formatToken(certificates.read("server-ca.crt"), "server", password)}\n`);
  const isMoved = await loadShared(store, password).catch(() => undefined);
  await saveShared(store, await certificates.shared(), password, isMoved ? password : former);
  server.storeKey = password;
}

interface Key {
  readonly name: string;
  readonly secret: string;
}

const newKey = (name: string): Key => ({ name, secret: randomBytes(32).toString("base64") });

function keysOf(certificates: Certificates): Key[] {
  return JSON.parse(certificates.read(encryptionFile)).resources[0].providers[0].aescbc.keys;
}

function writeKeys(certificates: Certificates, keys: readonly Key[]): void {
  const resources = [{ resources: ["secrets"], providers: [{ aescbc: { keys } }, { identity: {} }] }];
  const config = { kind: "EncryptionConfiguration", apiVersion: "apiserver.config.k8s.io/v1", resources };
  write(certificates.path(encryptionFile), JSON.stringify(config));
}

export function ensureEncryption(certificates: Certificates): void {
  if (!readIfThere(certificates.path(encryptionFile))) writeKeys(certificates, [newKey("aescbckey")]);
}

export async function encryptionStatus({ certificates, api }: Server): Promise<object> {
  const [active, ...inactive] = keysOf(certificates).map(({ name }) => `AES-CBC ${name}`);
  const stage = inactive.length > 0 ? "reencrypt_active" : active?.endsWith("key") ? "start" : "reencrypt_finished";
  const own = sha256(certificates.read(encryptionFile));
  const nodes: { metadata: { annotations?: Record<string, string> } }[] =
    (await api?.("GET", "/api/v1/nodes"))?.items ?? [];
  const hashmatch = nodes.every(({ metadata }) => (metadata.annotations?.[encryptionAnnotation] ?? own) === own);
  return { stage, activekey: active, enable: true, ...(hashmatch && { hashmatch }) };
}

/** k3s waits for its API server to read the file again, which takes a minute. Here it is restarted. */
export async function rotateKeys(server: Server): Promise<void> {
  const { certificates } = server;
  const key = newKey(`aescbckey-${new Date().toISOString()}`.replaceAll(":", "-"));
  writeKeys(certificates, [key, ...keysOf(certificates)]);
  await server.restartApi?.();
  for (const secret of (await server.api?.("GET", "/api/v1/secrets"))?.items ?? []) {
    const { namespace, name } = secret.metadata;
    await server.api?.("PUT", `/api/v1/namespaces/${namespace}/secrets/${name}`, secret);
  }
  writeKeys(certificates, [key]);
  await saveShared(server.store, await certificates.shared(), server.storeKey);
}
