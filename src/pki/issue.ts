import "reflect-metadata";
import { createPrivateKey, createPublicKey, randomBytes, webcrypto } from "node:crypto";
import { isIP } from "node:net";
import * as x509 from "@peculiar/x509";
import { splitBundle } from "./bundle.ts";
import type { KeyPair, Profile } from "./material.ts";
import { canonicalName, dayMs } from "./verdict.ts";

x509.cryptoProvider.set(webcrypto as Crypto);

/** So that a host whose clock is a little behind accepts a new certificate. */
const backdateMs = 3_600_000;

const { digitalSignature, keyEncipherment, keyCertSign, cRLSign } = x509.KeyUsageFlags;
const extendedUsages = { server: x509.ExtendedKeyUsage.serverAuth, client: x509.ExtendedKeyUsage.clientAuth };

export async function issueAuthority(key: string, commonName: string, days: number): Promise<string> {
  const name = new x509.Name([{ CN: [{ utf8String: commonName }] }]);
  return sign({ subject: name, issuer: name, key, signingKey: key, days }, [
    new x509.BasicConstraintsExtension(true, undefined, true),
    new x509.KeyUsagesExtension(digitalSignature | keyCertSign | cRLSign, true),
  ]);
}

/** The same name, key and extensions. */
export async function recertify(certificate: string, signer: KeyPair<string>, days: number): Promise<string> {
  const [own, authority] = [read(certificate), read(signer.certificate)];
  const kept = own.extensions.filter((extension) => !(extension instanceof x509.AuthorityKeyIdentifierExtension));
  const signing = { subject: own.subjectName, issuer: authority.subjectName, signingKey: signer.key, days };
  return sign({ ...signing, key: own.publicKey.toString("pem") }, [...kept, ...identifying(authority)]);
}

function read(bundle: string): x509.X509Certificate {
  return new x509.X509Certificate(splitBundle(bundle)[0] ?? bundle);
}

function identifying(authority: x509.X509Certificate): readonly x509.Extension[] {
  const keyId = authority.getExtension(x509.SubjectKeyIdentifierExtension)?.keyId;
  return keyId ? [new x509.AuthorityKeyIdentifierExtension(keyId)] : [];
}

export async function issueCertificate(key: string, profile: Profile, signer: KeyPair<string>): Promise<string> {
  const authority = read(signer.certificate);
  const names = [...new Set(profile.names?.map(canonicalName))].map(
    (value): x509.JsonGeneralName => ({ type: isIP(value) ? "ip" : "dns", value }),
  );
  const subject = new x509.Name([
    ...(profile.organization ? [{ O: [{ utf8String: profile.organization }] }] : []),
    { CN: [{ utf8String: profile.commonName }] },
  ]);
  const isRsa = createPrivateKey(key).asymmetricKeyType === "rsa";
  return sign({ subject, issuer: authority.subjectName, key, signingKey: signer.key, days: profile.days }, [
    new x509.BasicConstraintsExtension(false, undefined, true),
    new x509.KeyUsagesExtension(isRsa ? digitalSignature | keyEncipherment : digitalSignature, true),
    new x509.ExtendedKeyUsageExtension(profile.usages.map((usage) => extendedUsages[usage])),
    ...identifying(authority),
    ...(names.length > 0 ? [new x509.SubjectAlternativeNameExtension(names)] : []),
  ]);
}

interface Signing {
  readonly subject: x509.Name;
  readonly issuer: x509.Name;
  readonly key: string;
  readonly signingKey: string;
  readonly days: number;
}

async function sign(
  { subject, issuer, key, signingKey, days }: Signing,
  extensions: x509.Extension[],
): Promise<string> {
  const publicKey = new x509.PublicKey(new Uint8Array(createPublicKey(key).export({ type: "spki", format: "der" })));
  const now = Date.now();
  const hasKeyId = extensions.some((extension) => extension instanceof x509.SubjectKeyIdentifierExtension);
  const certificate = await x509.X509CertificateGenerator.create({
    // The leading byte keeps the number positive and its encoding minimal.
    serialNumber: `01${randomBytes(16).toString("hex")}`,
    subject,
    issuer,
    notBefore: new Date(now - backdateMs),
    notAfter: new Date(now + days * dayMs),
    publicKey,
    signingKey: await importSigningKey(signingKey),
    signingAlgorithm: { name: "ECDSA", hash: "SHA-256" },
    extensions: hasKeyId ? extensions : [...extensions, await x509.SubjectKeyIdentifierExtension.create(publicKey)],
  });
  return `${certificate.toString("pem")}\n`;
}

async function importSigningKey(pem: string): Promise<CryptoKey> {
  const jwk = createPrivateKey(pem).export({ format: "jwk" });
  const algorithm =
    jwk.kty === "RSA" ? { name: "RSASSA-PKCS1-v1_5", hash: "SHA-256" } : { name: "ECDSA", namedCurve: jwk.crv ?? "" };
  return (await webcrypto.subtle.importKey("jwk", jwk, algorithm, false, ["sign"])) as CryptoKey;
}
