import "./seams.ts";
import { vi } from "vitest";
import { memo } from "./memo.ts";

// Import this first. Parsing and signing the same things again is most of what the model costs, and tells nothing new.

vi.mock("../../../src/pki/parse.ts", async (original) => {
  const real = await original();
  const byCertificate = (check) => {
    const verdicts = new Map();
    return (certificate, other) => {
      const own = verdicts.get(certificate) ?? verdicts.set(certificate, new Map()).get(certificate);
      return own.get(other) ?? own.set(other, check(certificate, other)).get(other);
    };
  };
  return {
    ...real,
    parseCertificate: memo(real.parseCertificate),
    parseKey: memo(real.parseKey),
    publicKeyOf: memo(real.publicKeyOf),
    subjectOf: byCertificate(real.subjectOf),
    holdsKey: byCertificate(real.holdsKey),
    isSignedBy: byCertificate(real.isSignedBy),
  };
});

vi.mock("../../../src/pki/issue.ts", async (original) => {
  const real = await original();
  return { ...real, issueAuthority: memo(real.issueAuthority), issueCertificate: memo(real.issueCertificate) };
});
