import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { armor, generateIdentity, identityToRecipient } from "age-encryption";
import { packTar, unpackTar } from "modern-tar";
import { afterAll, describe, expect, test } from "vitest";
import { readAll, startingWith } from "../../../src/artifacts/chunks.ts";
import { decrypt, encrypt } from "../../../src/backup/age.ts";
import { readIdentities, readRecipients } from "../../../src/backup/keys.ts";
import { openBackup } from "../../../src/backup/open.ts";
import { KubekeelError } from "../../../src/errors.ts";
import { archiveOf, sampleRecord, sampleSecrets, snapshotOf } from "../../support/backups.ts";

const folder = mkdtempSync(join(tmpdir(), "kubekeel-archive-"));
const scratchDir = join(folder, "scratch");
afterAll(() => rmSync(folder, { recursive: true }));

const [key, otherKey] = [await generateIdentity(), await generateIdentity()];
const recipients = [await identityToRecipient(key)];
const snapshot = snapshotOf(40);
const plain = await archiveOf({ store: snapshot });
const sealed = await archiveOf({ store: snapshot, recipients });

function file(name, content) {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

/** In one buffer, as a place gives them. */
async function* inChunks(bytes, size) {
  const buffer = Buffer.alloc(size);
  for (let start = 0; start < bytes.length; start += size) {
    yield buffer.subarray(0, Buffer.from(bytes).copy(buffer, 0, start, start + size));
  }
}

async function opened(bytes, identities = [key], chunkSize = 50_000) {
  const backup = await openBackup({ name: "file", chunks: inChunks(bytes, chunkSize) }, { identities, scratchDir });
  const [content, again] = await Promise.all([readAll(backup.store.chunks()), readAll(backup.store.chunks())]);
  await backup.close();
  expect(again.equals(content)).toBe(true);
  return { ...backup, content };
}

const refusal = (call) =>
  call.then(
    () => "accepted",
    ({ problems: [{ code, cause }] }) => `${code}: ${cause}`,
  );

const entry = (name, text = "", header = {}) => ({
  header: { name, size: Buffer.byteLength(text), type: "file", ...header },
  data: Buffer.from(text),
});
const edited = async (edit) => packTar(edit(await unpackTar(plain)));
const replacing = (name, edit) => (entries) =>
  entries.map((one) => (one.header.name === name ? entry(name, edit(Buffer.from(one.data).toString())) : one));
const without = (name) => (entries) => entries.filter(({ header }) => header.name !== name);
const adding = (added) => (entries) => entries.toSpliced(2, 0, added);

/** The same on every run. */
const positions = (length, count) =>
  Array.from({ length: count }, (_, n) => createHash("md5").update(`${n}`).digest().readUInt32LE() % length);

describe("a sound backup", () => {
  test.each([
    ["plain", plain, 50_000],
    ["plain, in odd chunks", plain, 511],
    ["encrypted", sealed, 4099],
    ["armored, with a BOM and CRLF", Buffer.from(`\ufeff${armor.encode(sealed).replaceAll("\n", "\r\n")}`), 4099],
  ])("opens: %s", async (_, bytes, chunkSize) => {
    const backup = await opened(bytes, [otherKey, key], chunkSize);
    expect(backup).toMatchObject({ record: sampleRecord, secrets: sampleSecrets, manifest: { host: "a" } });
    expect(backup.content.equals(snapshot)).toBe(true);
    expect(backup.store.sha256).toBe(createHash("sha256").update(snapshot).digest("hex"));
    expect(readdirSync(scratchDir)).toEqual([]);
  });

  test("may be a bare snapshot, larger than the spool's buffers", async () => {
    const large = snapshotOf(600);
    const { manifest, secrets, content } = await opened(large, [], 1 << 18);
    expect([manifest, secrets.size, content.equals(large)]).toEqual([undefined, 0, true]);
  });

  test("may hold secrets that are encrypted by themselves", async () => {
    const secret = armor.encode(await readAll(encrypt(startingWith(Buffer.from("hidden")), recipients)));
    const bytes = await archiveOf({ secrets: new Map([["kubernetes/sa.key.age", secret]]) });
    expect([...(await opened(bytes)).secrets]).toEqual([["kubernetes/sa.key", "hidden"]]);
    expect(await refusal(opened(bytes, []))).toMatch(/^backup-key/);
  });

  test("is opened by age and GNU tar, and opens after they have packed it again", async () => {
    const input = execFileSync("age", ["-d", "-i", file("key", key)], { input: sealed });
    const unpacked = mkdtempSync(join(folder, "unpacked-"));
    const names = execFileSync("tar", ["-xvC", unpacked], { input }).toString().trim().split("\n");
    expect(names.join(" ")).toBe(
      "format record.json secrets/etcd/ca.pem secrets/etcd/ca-key.pem etcd.db manifest.json",
    );
    const repacked = execFileSync("tar", ["-cC", unpacked, ...names]);
    const resealed = execFileSync("age", ["-a", "-r", recipients[0]], { input: repacked });
    expect((await opened(resealed)).content.equals(snapshot)).toBe(true);
  });

  test.each([0, 65_535, 65_536, 65_537, 131_072])(
    "%i bytes are encrypted and decrypted as age does it",
    async (size) => {
      const input = Buffer.alloc(size, "abc");
      const ours = await readAll(encrypt(startingWith(input), recipients));
      expect(execFileSync("age", ["-d", "-i", file("key", key)], { input: ours }).equals(input)).toBe(true);
      const theirs = execFileSync("age", ["-r", recipients[0]], { input });
      expect((await readAll(decrypt("file", startingWith(theirs), [key]))).equals(input)).toBe(true);
    },
  );
});

describe("damage", () => {
  test.each([
    ["plain", plain, [512, 1024, plain.length - 1024, plain.length - 512]],
    ["encrypted", sealed, [30, 168, 184, 184 + 65_552, 184 + 2 * 65_552]],
    ["bare", snapshot, [4096, 4096 + 32, snapshot.length - 32]],
  ])("a %s backup that is cut anywhere is refused", async (_, bytes, edges) => {
    for (const length of [0, 1, bytes.length - 1, ...edges, ...positions(bytes.length, 10)]) {
      expect(await refusal(opened(bytes.subarray(0, length))), `${length}`).toMatch(/^backup-damaged/);
    }
  });

  test.each([
    ["plain", plain, [0, 130, 520, 1550]],
    ["encrypted", sealed, [20, 50, 140, 175, sealed.length - 1]],
    ["bare", snapshot, [16, snapshot.length - 1]],
  ])("a flipped bit in a %s backup is refused", async (_, bytes, edges) => {
    for (const position of [...edges, ...positions(snapshot.length - 8192, 10).map((one) => one + 8192)]) {
      const flipped = Buffer.from(bytes);
      flipped[position] ^= 1;
      expect(await refusal(opened(flipped)), `${position}`).toMatch(/^backup-(damaged|key)/);
    }
  });

  test.each([
    ["a name that climbs", adding(entry("secrets/etcd/../../../etc/passwd")), /which no backup does/],
    ["an absolute name", adding(entry("/etc/passwd")), /which no backup does/],
    ["a hidden name", adding(entry("secrets/etcd/..")), /which no backup does/],
    ["a link", adding(entry("secrets/etcd/ca.crt", "", { type: "symlink", linkname: "/etc" })), /is a symlink/],
    ["a hard link", adding(entry("secrets/etcd/ca.crt", "", { type: "link", linkname: "format" })), /is a link/],
    ["an unlisted file", adding(entry("secrets/etcd/ca.crt")), /does not list/],
    ["a second copy", adding(entry("secrets/etcd/ca.pem")), /twice/],
    ["a second database", adding(entry("sqlite.tar")), /two databases/],
    ["another key", replacing("secrets/etcd/ca-key.pem", () => "our key\n"), /ca-key.pem does not match/],
    ["no key", without("secrets/etcd/ca-key.pem"), /lacks "secrets/],
    ["no database", without("etcd.db"), /lacks "etcd.db"/],
    ["no manifest", without("manifest.json"), /lacks manifest.json/],
    ["no format", without("format"), /this tar is no backup/],
    ["a manifest of null", replacing("manifest.json", () => "null"), /no valid "format"/],
    [
      "another ID",
      replacing("manifest.json", (text) => text.replace("0123456789a", "f123456789a")),
      /different clusters/,
    ],
    [
      "a path for a version",
      replacing("manifest.json", (text) => text.replace('"versions": {}', '"versions": {"etcd": "../x"}')),
      /no valid "versions"/,
    ],
  ])("%s", async (_, edit, cause) => {
    const refused = await refusal(opened(await edited(edit)));
    expect(refused).toMatch(/^backup-damaged/);
    expect(refused).toMatch(cause);
  });

  test("an entry too large to hold is refused by its header", async () => {
    const claim = await edited((entries) => [entries[0], entry("record.json", "a".repeat(33 << 20))]);
    expect(await refusal(opened(claim.subarray(0, 200_000)))).toMatch(/far more keys/);
  });

  test.each([
    [gzipSync(plain), /gzip/],
    [Buffer.from("PK\x03\x04"), /zip file/],
    [Buffer.from("<html>"), /neither/],
    [snapshot.subarray(0, -32), /no checksum/],
    [Buffer.concat([plain, plain]), /altered/],
  ])("what is no backup is named: %#", async (bytes, cause) => {
    expect(await refusal(opened(bytes))).toMatch(cause);
  });

  test("a newer format is told from damage, whatever follows its first entry", async () => {
    const newer = await packTar([entry("format", "kubekeel-backup 2\n"), entry("anything")]);
    expect(await refusal(opened(newer))).toMatch(/^backup-too-new/);
    const record = { ...sampleRecord, format: 2 };
    expect(await refusal(opened(await archiveOf({ record })))).toMatch(/^backup-too-new/);
  });

  test("SQLite's tar holds its database and nothing else", async () => {
    const database = entry("./state.db", "SQLite format 3\0");
    const outcome = async (...entries) =>
      refusal(opened(await archiveOf({ kind: "sqlite", store: await packTar(entries) })));
    expect(await outcome(entry("./", "", { type: "directory" }), database, entry("./state.db-wal"))).toBe("accepted");
    expect(await outcome(database, entry("../token"))).toMatch(/stray file/);
    expect(await outcome(entry("./state.db", "", { type: "symlink", linkname: "/" }))).toMatch(/stray symlink/);
    expect(await outcome(entry("./state.db", "text"))).toMatch(/no SQLite/);
  });

  test("a failure to read or to spool is not called damage", async () => {
    async function* failing() {
      yield plain.subarray(0, 100_000);
      throw new KubekeelError({ code: "s3-failed", cause: "gone", fix: "" });
    }
    expect(await refusal(openBackup({ name: "file", chunks: failing() }, { scratchDir }))).toBe("s3-failed: gone");
    const input = { name: "file", chunks: startingWith(plain) };
    expect(await refusal(openBackup(input, { scratchDir: file("taken", "") }))).toMatch(/^file-unusable/);
  });

  test("a database that the disk has no room for is refused before it is read", async () => {
    const pax = "25 size=9000000000000000\n";
    const huge = await packTar([
      entry("format", "kubekeel-backup 1\n"),
      entry("x", pax, { type: "pax-header" }),
      entry("etcd.db", "a".repeat(200_000)),
    ]);
    expect(await refusal(opened(huge))).toMatch(/^disk-full/);
  });

  test("no backup is finished from a snapshot that is short, long or altered", async () => {
    const altered = Buffer.from(snapshot).fill(0, 5000, 5001);
    for (const bad of [{ size: snapshot.length + 1 }, { size: 4096 }, { store: altered }]) {
      expect(await refusal(archiveOf({ store: snapshot, recipients, ...bad }))).toMatch(/^snapshot-failed/);
    }
  });
});

describe("keys", () => {
  test("a missing or wrong one is named", async () => {
    expect(await refusal(opened(sealed, []))).toMatch(/^backup-key: .*no key was given/);
    expect(await refusal(opened(sealed, [otherKey]))).toMatch(/^backup-key: .*none of the keys/);
  });

  test.each(["utf8", "utf16le"])("a file may have a BOM, CRLF and comments, in %s", async (encoding) => {
    const written = (line) => file("keys", Buffer.from(`\ufeff# created\r\n\r\n${line}\r\n`, encoding));
    expect(await readIdentities([written(key)])).toEqual([key]);
    expect(await readRecipients(recipients, [written(recipients[0])])).toEqual(recipients);
  });

  test("a mistake is refused without quoting a secret key", async () => {
    const mistakes = [
      () => readIdentities([key]),
      () => readIdentities([file("typo", `${key}X`)]),
      () => readIdentities([file("public", recipients[0])]),
      () => readIdentities([file("empty", "")]),
      () => readIdentities([file("sealed", sealed)]),
      () => readRecipients([key]),
      () => readRecipients([""]),
      () => readRecipients([], [file("secret", key)]),
      () => readRecipients([`${recipients[0]}x`]),
    ];
    for (const mistake of mistakes) {
      const error = await mistake().catch((thrown) => thrown);
      expect(error.code).toBe("backup-key");
      expect(JSON.stringify(error.problems)).not.toContain(key.slice(20, 40));
    }
    expect(await refusal(readIdentities([join(folder, "missing")]))).toMatch(/^file-unusable/);
  });
});

test("a store that comes in one chunk, larger than the packer's queue, is packed", async () => {
  const store = snapshotOf(3000);
  expect((await opened(await archiveOf({ store }))).content.equals(store)).toBe(true);
});
