import { readdir, stat, utimes, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { expect, test } from "vitest";
import { formatBackupName, parseBackupName, surplusBackups } from "../../../src/backup/names.ts";
import { openPlace, prunePlace } from "../../../src/backup/place.ts";
import { findAccount } from "../../../src/backup/s3/account.ts";
import { bucketUrl } from "../../../src/backup/s3/address.ts";
import { inTurn, problemOf, scratchDir, serve, status } from "../artifacts/servers.ts";

const cluster = { id: "0123456789abcdef", name: "a-b.c" };
const nameOf = (year: number, id = cluster.id) =>
  formatBackupName({ cluster: { ...cluster, id }, created: new Date(`${year}`).toISOString(), encrypted: true });

async function* chunks(failure?: string) {
  yield Buffer.from("content");
  if (failure) throw new Error(failure);
}

test("retention takes only the cluster's own, and never the fresh one, whatever its date", () => {
  expect(parseBackupName(nameOf(2020))).toMatchObject({ cluster, created: "2020-01-01T00:00:00.000Z" });
  const strangers = [nameOf(2000, "f".repeat(16)), `${nameOf(2000)}.bak`, `.${nameOf(2000)}.partial`, "notes"];
  const files = [...[2020, 2021, 2022].map((year) => nameOf(year)), ...strangers].map((name) => ({ name }));
  expect(surplusBackups(files, nameOf(2022), 2)).toEqual([nameOf(2020)]);
  expect(surplusBackups(files, nameOf(2022), 0)).toEqual([nameOf(2021), nameOf(2020)]);
  // One from the future neither counts nor goes.
  expect(surplusBackups(files, nameOf(2021), 2)).toEqual([]);
  expect(surplusBackups(files, nameOf(2021), 1)).toEqual([nameOf(2020)]);
  expect(surplusBackups(files, "notes", 1)).toEqual([]);
});

test("a directory gets a private file or nothing, and loses only what a dead writer left", async () => {
  const folder = join(await scratchDir(), "new");
  const place = await openPlace(folder);
  await expect(place.write(nameOf(2020), chunks("broke off"))).rejects.toThrow("broke off");
  expect(await readdir(folder)).toEqual([]);
  await place.write(nameOf(2020), chunks());
  expect((await stat(join(folder, nameOf(2020)))).mode & 0o777).toBe(0o600);

  const [dead, live] = [2018, 2019].map((year) => `.${nameOf(year)}.partial`);
  for (const name of [dead, live]) await writeFile(join(folder, name), "");
  await utimes(join(folder, dead), 0, 0);
  await prunePlace(place, nameOf(2020), 1);
  expect(await readdir(folder)).toEqual([live, nameOf(2020)]);
});

test.each(["", "s3://", "s3://bucket/../other", "gs://bucket", "s3:/bucket", "host:/srv"])(
  "%j is no place",
  async (location) => {
    expect(await problemOf(openPlace(location))).toMatchObject({ code: "usage" });
  },
);

test("credentials come whole from the inventory, the variables or a profile", async () => {
  const file = join(await scratchDir(), "credentials");
  await writeFile(
    file,
    "\ufeff[ops]\r\naws_access_key_id = FILE\r\naws_secret_access_key = s\r\n[default]\r\nregion=x\r\n",
  );
  const filed = { AWS_SHARED_CREDENTIALS_FILE: file, AWS_PROFILE: "ops" };
  const env = { ...filed, AWS_ACCESS_KEY_ID: "ENV", AWS_SECRET_ACCESS_KEY: "s", AWS_SESSION_TOKEN: "t" };
  expect(await findAccount({}, filed)).toMatchObject({ accessKey: "FILE", secretKey: "s", region: "us-east-1" });
  expect(await findAccount({}, env)).toMatchObject({ accessKey: "ENV", sessionToken: "t" });
  expect(await findAccount({ accessKey: "OWN", secretKey: "s" }, env)).toMatchObject({ sessionToken: undefined });
  for (const lacking of [{}, { ...filed, AWS_ACCESS_KEY_ID: "ENV" }]) {
    expect(await problemOf(findAccount({}, lacking))).toMatchObject({ code: "s3-credentials" });
  }
});

test("Amazon's buckets have a name of their own, unless they have a dot", () => {
  expect(bucketUrl("plain", { region: "eu-west-1" })).toBe("https://plain.s3.eu-west-1.amazonaws.com");
  expect(bucketUrl("with.dot", {})).toBe("https://s3.us-east-1.amazonaws.com/with.dot");
});

async function mockS3(routes) {
  const server = await serve(routes);
  const s3 = { endpoint: server.url, accessKey: "ID", secretKey: "secret" };
  const place = await openPlace("s3://bucket", { s3, patience: { silenceMs: 30_000, pausesMs: [0, 0] } });
  return { place, requests: server.requests };
}

const error = (code: string, more = "") => `<Error><Code>${code}</Code>${more}</Error>`;
const refusing = (code: number, xml: string) => (_, response) => response.writeHead(code).end(xml);
const uploading = (completion) => ({
  "/bucket/x?uploads=": "<InitiateMultipartUploadResult><UploadId>7</UploadId></InitiateMultipartUploadResult>",
  "/bucket/x?partNumber=1&uploadId=7": inTurn(status(503), status(200, { etag: '"e"' })),
  "/bucket/x?uploadId=7": completion,
  "/bucket/x": "content",
});

test("an error inside a good status is tried again, and then aborts the upload", async () => {
  const { place, requests } = await mockS3(uploading(error("InternalError")));
  expect(await problemOf(place.write("x", chunks()))).toMatchObject({ code: "s3-failed" });
  expect(requests.map(({ method }) => method).join(" ")).toBe("POST PUT PUT POST POST POST DELETE");
});

test("an upload whose last answer was lost is found complete", async () => {
  const completion = inTurn((request) => request.socket.destroy(), refusing(404, error("NoSuchUpload")));
  await (await mockS3(uploading(completion))).place.write("x", chunks());
});

test("a download that breaks off goes on where it was, in the same object", async () => {
  const half = (_, response) =>
    response.writeHead(200, { "content-length": 7, etag: '"e"' }).write("con", () => response.socket.end());
  const rest = ({ headers }, response) => {
    const from = Number(/\d+/.exec(headers.range ?? "0")[0]);
    response.writeHead(206, { "content-range": `bytes ${from}-6/7` }).end("content".slice(from));
  };
  const { place, requests } = await mockS3({ "/bucket/x": inTurn(half, rest) });
  expect(String(await buffer(place.read("x")))).toBe("content");
  const { range, "if-match": etag } = requests[1].headers;
  expect(etag).toBe(range && '"e"');
});

test("a wrong region is named, and a web page is no empty bucket", async () => {
  const listing = inTurn(refusing(400, error("AuthorizationHeaderMalformed", "<Region>eu-west-1</Region>")), "<html/>");
  const { place } = await mockS3({ "/bucket?list-type=2&prefix=&delimiter=%2F": listing });
  expect((await problemOf(place.list())).fix).toContain("eu-west-1");
  expect((await problemOf(place.list())).cause).toContain("not S3's");
});
