import { generateKeyPairSync, X509Certificate } from "node:crypto";
import { readFileSync, statSync, utimesSync } from "node:fs";
import { isIP } from "node:net";
import { join } from "node:path";
import { issueAuthority, issueCertificate } from "../../../../src/pki/issue.ts";
import type { Profile } from "../../../../src/pki/material.ts";
import type { Credentials } from "./https.ts";
import { readIfThere, write } from "./machine.ts";
import { blocksOf } from "./token.ts";

const authorities = {
  "server-ca": "k3s-server",
  "client-ca": "k3s-client",
  "request-header-ca": "k3s-request-header",
  "etcd/server-ca": "etcd-server",
  "etcd/peer-ca": "etcd-peer",
};

type Authority = keyof typeof authorities;
type Leaf = Omit<Profile, "days"> & { readonly signer: Authority };

/** The files under `tls/` that all servers share: k3s's "bootstrap data". */
export type SharedFiles = Record<string, { readonly content: string; readonly writtenAt: number }>;

export const [passwordsFile, encryptionFile] = ["../cred/passwd", "../cred/encryption-config.json"];
const renewalWindowMs = 120 * 86_400_000;

function newKey(): string {
  const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  return privateKey.export({ type: "sec1", format: "pem" }).toString();
}

/** A server's `tls/` folder. */
export class Certificates {
  readonly #directory: string;

  constructor(directory: string) {
    this.#directory = directory;
  }

  path(file: string): string {
    return join(this.#directory, file);
  }

  read(file: string): string {
    return readFileSync(this.path(file), "utf8");
  }

  credentials(leaf: string, trusted: Authority): Credentials {
    return { ca: this.read(`${trusted}.crt`), cert: this.read(`${leaf}.crt`), key: this.read(`${leaf}.key`) };
  }

  /** Those on the disk, and new ones for the rest. It writes nothing. */
  async shared(): Promise<SharedFiles> {
    const files: SharedFiles = {};
    const add = async (file: string, make: () => string | Promise<string>): Promise<string> => {
      const content = readIfThere(this.path(file)) ?? (await make());
      files[file] = { content, writtenAt: statSync(this.path(file), { throwIfNoEntry: false })?.mtimeMs ?? Date.now() };
      return content;
    };
    for (const [file, name] of Object.entries(authorities)) {
      const key = await add(`${file}.key`, newKey);
      await add(`${file}.crt`, () => issueAuthority(key, `${name}-ca@${Math.floor(Date.now() / 1000)}`, 3650));
    }
    await add("service.key", newKey);
    for (const file of [passwordsFile, encryptionFile]) if (readIfThere(this.path(file))) await add(file, () => "");
    return files;
  }

  /** The cluster's files replace the disk's, unless those are newer. */
  reconcile(files: SharedFiles, { overwrites = false } = {}): void {
    const differing = Object.entries(files).filter(([file, { content }]) => readIfThere(this.path(file)) !== content);
    const newer = differing.filter(
      ([file, { writtenAt }]) =>
        (statSync(this.path(file), { throwIfNoEntry: false })?.mtimeMs ?? 0) >= writtenAt + 3_000,
    );
    if (newer.length > 0 && !overwrites) {
      const paths = newer.map(([file]) => this.path(file)).join(", ");
      throw new Error(`${paths} newer than datastore and could cause a cluster outage`);
    }
    for (const [file, { content, writtenAt }] of differing) {
      write(this.path(file), content, file.endsWith(".crt") ? 0o644 : 0o600);
      utimesSync(this.path(file), new Date(writtenAt), new Date(writtenAt));
    }
  }

  /** The certificate is followed by its signer's, as in k3s's files. */
  async issue({ signer, ...profile }: Leaf): Promise<{ cert: string; key: string }> {
    const key = newKey();
    const bundle = this.read(`${signer}.crt`);
    const authority = { certificate: blocksOf(bundle)[0] ?? "", key: this.read(`${signer}.key`) };
    return { cert: (await issueCertificate(key, { ...profile, days: 365 }, authority)) + bundle, key };
  }

  /** Issues those of a server's own certificates that are missing, near their end, or no longer fit. */
  async ensureLeaves(names: readonly string[]): Promise<void> {
    const client = (signer: Authority, commonName: string, organization?: string): Leaf => ({
      signer,
      commonName,
      organization,
      usages: ["client"],
    });
    const both = ["server", "client"] as const;
    const leaves: Record<string, Leaf> = {
      "client-admin": client("client-ca", "system:admin", "system:masters"),
      "client-supervisor": client("client-ca", "system:k3s-supervisor", "system:masters"),
      "client-auth-proxy": client("request-header-ca", "system:auth-proxy"),
      "serving-kube-apiserver": { signer: "server-ca", commonName: "kube-apiserver", usages: ["server"], names },
      "etcd/client": client("etcd/server-ca", "etcd-client"),
      "etcd/server-client": { signer: "etcd/server-ca", commonName: "etcd-server", usages: both, names },
      "etcd/peer-server-client": { signer: "etcd/peer-ca", commonName: "etcd-peer", usages: both, names },
    };
    for (const [file, leaf] of Object.entries(leaves)) {
      if (this.#fits(file, leaf)) continue;
      const { cert, key } = await this.issue(leaf);
      write(this.path(`${file}.key`), key);
      write(this.path(`${file}.crt`), cert, 0o644);
    }
  }

  #fits(file: string, { signer, names = [] }: Leaf): boolean {
    const text = readIfThere(this.path(`${file}.crt`));
    if (!text) return false;
    const found = new X509Certificate(text);
    return (
      Date.parse(found.validTo) > Date.now() + renewalWindowMs &&
      blocksOf(this.read(`${signer}.crt`)).some((one) => found.verify(new X509Certificate(one).publicKey)) &&
      names.every((name) => (isIP(name) ? found.checkIP(name) : found.checkHost(name)))
    );
  }
}
