import { expect, test } from "vitest";
import { expectedChecksum } from "../../../src/artifacts/checksums.ts";
import { sha256 } from "./servers.ts";

const [right, wrong] = [sha256("right"), sha256("wrong")];
const chart = (digest, url) => `  - apiVersion: v2\n    digest: ${digest}\n    name: tool\n    urls:\n    - ${url}\n`;

const formats = {
  "a bare digest": right,
  "one line for another name": `${right}  /build/out/tool-1.0\n`,
  "a list": `${wrong}  tool.tgz.asc\n${wrong}  my-tool.tgz\n${right} *./tool.tgz\n`,
  "a signed list": `-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n${wrong}  other\n${right}  tool.tgz\n-----BEGIN PGP SIGNATURE-----\n`,
  "BSD's list": `SHA256 (other) = ${wrong}\nSHA256 (tool.tgz) = ${right.toUpperCase()}\n`,
  "Helm's index": `apiVersion: v1\nentries:\n  tool:\n${chart(wrong, "other.tgz")}${chart(right, "charts/tool.tgz")}`,
};

test.each(Object.entries(formats))("the checksum is found in %s, however it was saved", (_, text) => {
  for (const saved of [text, `\uFEFF${text.replaceAll("\n", "\r\n")}`]) {
    expect(expectedChecksum(saved, "tool.tgz", "SUMS").digest).toBe(right);
  }
});

test.each(["", "<html></html>", `${right}${right}  tool.tgz`, `${wrong}  a\n${wrong}  b\n`])(
  "%j holds none for the file",
  (text) => {
    expect(() => expectedChecksum(text, "tool.tgz", "SUMS")).toThrow("SUMS holds no SHA-256 checksum for tool.tgz");
  },
);
