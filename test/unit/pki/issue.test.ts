import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { Keyring } from "../../../src/pki/keyring.ts";
import { base64, joined } from "../../../src/pki/material.ts";
import { expiryOf, parseCertificate, subjectOf } from "../../../src/pki/parse.ts";
import { makeAuthority, makeLeaf } from "./support.ts";

const cwd = mkdtempSync(join(tmpdir(), "kubekeel-pki-"));
afterAll(() => rmSync(cwd, { recursive: true }));

const openssl = (line, input) => spawnSync("openssl", line.split(" "), { cwd, input, encoding: "utf8" });
const extension = (name, pem) =>
  /([\dA-F]{2}:){19}[\dA-F]{2}/.exec(openssl(`x509 -noout -ext ${name}`, pem).stdout)?.[0];

function verifies({ certificate }, authorities, checks = "-purpose sslserver") {
  writeFileSync(join(cwd, "trusted.pem"), authorities.map((one) => one.certificate).join(""));
  return openssl(`verify -x509_strict -CAfile trusted.pem ${checks}`, certificate).status === 0;
}

describe.skipIf(openssl("version").error)("as OpenSSL sees them", () => {
  test.each([
    ["ec", "ec"],
    ["rsa", "rsa"],
  ])("an %s CA's %s leaf verifies for its names and usages alone", async (ofAuthority, ofLeaf) => {
    const authority = await makeAuthority(ofAuthority);
    const leaf = await makeLeaf(authority, { usages: ["server"] }, ofLeaf);
    const trusted = [authority];
    expect(verifies(leaf, trusted, "-purpose sslserver -verify_hostname a.example.org -verify_ip 192.0.2.1")).toBe(
      true,
    );
    expect(verifies(leaf, trusted, "-verify_ip 2001:db8::1")).toBe(true);
    expect(verifies(leaf, trusted, "-verify_ip 192.0.2.2")).toBe(false);
    expect(verifies(leaf, trusted, "-purpose sslclient")).toBe(false);
  });

  test("key identifiers tell two CAs of one name apart", async () => {
    const [old, next] = [await makeAuthority(), await makeAuthority()];
    const leaf = await makeLeaf(next);
    expect(extension("subjectKeyIdentifier", leaf.certificate)).toBeDefined();
    expect(extension("authorityKeyIdentifier", leaf.certificate)).toBe(
      extension("subjectKeyIdentifier", next.certificate) ?? "none",
    );
    expect(verifies(leaf, [old, next])).toBe(true);
    expect(verifies(leaf, [old])).toBe(false);
  });

  test.each(["rsa:2048", "ec -pkeyopt ec_paramgen_curve:P-384"])(
    "a CA that OpenSSL made with %s signs",
    async (kind) => {
      const subject = "-subj /O=example/CN=etcd-ca -addext keyUsage=critical,keyCertSign";
      const certificate = openssl(`req -x509 -nodes -newkey ${kind} -keyout ca.key ${subject}`).stdout;
      // Older tools write PKCS #1 and SEC 1.
      const key = openssl("pkey -traditional", readFileSync(join(cwd, "ca.key"))).stdout;
      expect(key).toMatch(/BEGIN (RSA|EC) PRIVATE/);
      expect(verifies(await makeLeaf({ certificate, key }), [{ certificate }])).toBe(true);
    },
  );
});

test("a subject stays text, and a century's life is encoded rightly", async () => {
  const subject = { commonName: 'a,O=system:masters+"é"', organization: "#x" };
  const leaf = parseCertificate((await makeLeaf(await makeAuthority(), { ...subject, days: 36_500 })).certificate);
  expect(subjectOf(leaf)).toEqual(subject);
  expect(Math.round((expiryOf(leaf) - Date.now()) / 86_400_000)).toBe(36_500);
});

test("a keyring makes each secret once, even for callers at once", async () => {
  const keyring = new Keyring();
  const token = (id) => ({ make: "token", id });
  const [one, same, other, encoded] = await Promise.all(
    [token("a"), token("a"), token("b"), base64(joined("x", token("a")))].map((recipe) => keyring.text(recipe)),
  );
  expect(one).toMatch(/^[a-z\d]{32}$/);
  expect([same, atob(encoded)]).toEqual([one, `x${one}`]);
  expect([other, await new Keyring().text(token("a"))]).not.toContain(one);
});
