import { createHash, randomBytes } from "node:crypto";
import { afterAll, beforeAll, expect, test } from "vitest";
import { formatBackupName } from "../../src/backup/names.ts";
import { openBackup } from "../../src/backup/open.ts";
import { openPlace, prunePlace } from "../../src/backup/place.ts";
import { backupList } from "../../src/index.ts";
import { refusal } from "../support/cluster.ts";
import { startS3, type TestS3 } from "../support/s3.ts";
import { localTimer } from "../support/timer.ts";
import { scratchDir } from "../unit/artifacts/servers.ts";

let s3: TestS3;
beforeAll(async () => {
  s3 = await startS3();
});
afterAll(() => s3?.stop());

const cluster = { id: "0123456789abcdef", name: "prod" };
const nameAt = (time: number) => formatBackupName({ cluster, created: new Date(time).toISOString(), encrypted: true });
const open = (folder: string, settings = {}) =>
  openPlace(`${s3.url}/${folder}`, { s3: { ...s3.settings, ...settings } });
const unfinished = async () =>
  [...(await s3.request("GET", "?uploads=")).matchAll(/<Key>(.*?)</g)].map(([, key]) => key);

test("many parts go up and come back, under a folder with awkward characters", async () => {
  const place = await open("a b/ü+&'(x)");
  const [sent, received] = [createHash("sha256"), createHash("sha256")];
  async function* chunks() {
    for (let count = 0; count < 50; count++) {
      const chunk = randomBytes(1_000_003);
      sent.update(chunk);
      yield chunk;
    }
  }
  await place.write("big", chunks());
  for await (const chunk of place.read("big")) received.update(chunk);
  expect(received.digest("hex")).toBe(sent.digest("hex"));
  expect(await place.list()).toEqual([{ name: "big", size: 50_000_150 }]);
});

test("an interrupted upload leaves nothing", async () => {
  const place = await open("broken");
  async function* chunks() {
    yield Buffer.alloc(9 << 20);
    throw new Error("the snapshot broke off");
  }
  await expect(place.write("half", chunks())).rejects.toThrow("broke off");
  expect([await place.list(), await unfinished()]).toEqual([[], []]);
});

test("a listing has all its pages, and pruning takes only the cluster's own", async () => {
  const [oldest, older, old, fresh] = [1e12, 1.1e12, 1.2e12, Date.now()].map(nameAt);
  await s3.request("PUT", `/many/{${oldest},${older},${old},${fresh},deeper/${oldest}}`, "-d", "x");
  await s3.request("PUT", "/many/other-[1-1005]", "-d", "");
  const running = nameAt(Date.now() - 1000);
  await s3.request("POST", `/many/{${nameAt(0.9e12)},${running},theirs}?uploads=`);

  const place = await open("many");
  expect(await prunePlace(place, fresh, 2)).toEqual([older, oldest]);
  expect(await place.list()).toHaveLength(1007);
  expect((await unfinished()).sort()).toEqual([`many/${running}`, "many/theirs"]);

  const { endpoint, accessKey, secretKey } = s3.settings;
  const env = { AWS_ENDPOINT_URL: endpoint, AWS_ACCESS_KEY_ID: accessKey, AWS_SECRET_ACCESS_KEY: secretKey };
  expect((await backupList({ from: place.label, env })).map(({ name }) => name)).toEqual([fresh, old]);
});

test("a wrong secret and a missing object are told apart", async () => {
  expect(await refusal((await open("", { secretKey: "wrong" })).list())).toMatchObject([{ code: "s3-credentials" }]);
  const reading = (await open("")).read("absent")[Symbol.asyncIterator]().next();
  expect(await refusal(reading)).toMatchObject([{ code: "s3-failed", cause: expect.stringContaining("NoSuchKey") }]);
});

test("the timer's script signs for itself, and uploads in parts", async () => {
  const place = await open("timer ü+&'(x)");
  const root = await scratchDir();
  const database = Buffer.concat([Buffer.from("SQLite format 3\0"), randomBytes(20 << 20)]);
  const { run } = await localTimer(root, { to: place.label, s3: s3.settings, keep: 1 }, database);
  for (const mode of [["--check"], ["--if-due"], []]) {
    const { status, said } = await run(...mode);
    expect(status, said).toBe(0);
  }
  const [{ name }, ...others] = await place.list();
  expect(others).toEqual([]);
  await (await openBackup({ name, chunks: place.read(name) }, { scratchDir: root })).close();
});
