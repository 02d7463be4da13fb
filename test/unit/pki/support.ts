import { Keyring } from "../../../src/pki/keyring.ts";

export const server = {
  commonName: "member-a",
  organization: "members",
  names: ["a.example.org", "192.0.2.1", "2001:db8::1"],
  usages: ["server", "client"],
  days: 365,
};

export async function makeAuthority(algorithm = "ec") {
  const key = { make: "key", id: "ca", algorithm };
  const certificate = { make: "authority", key, commonName: "test-ca", days: 3650 };
  return { label: "the test CA", ...(await new Keyring().pair({ certificate, key })) };
}

export function makeLeaf(signer, changes = {}, algorithm = "ec") {
  const key = { make: "key", id: "leaf", algorithm };
  const profile = { ...server, ...changes };
  return new Keyring().pair({ key, certificate: { make: "certificate", id: "leaf", key, signer, profile } });
}

export const refusal = (code) => ({ code, name: "KubekeelError" });
