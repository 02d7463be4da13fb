import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startingWith } from "../../src/artifacts/chunks.ts";
import { fetchBackup } from "../../src/backup/fetch.ts";
import { openPlace } from "../../src/backup/place.ts";
import { archiveOf, sampleRecord, snapshotOf } from "../support/backups.ts";
import { startS3 } from "../support/s3.ts";

test("an S3 location may be a bucket, a folder, or an object of any name", async () => {
  const s3 = await startS3();
  const cacheDir = mkdtempSync(join(tmpdir(), "kubekeel-fetch-"));
  onTestFinished(async () => {
    rmSync(cacheDir, { recursive: true });
    await s3.stop();
  });
  const name = `prod-${sampleRecord.cluster.id}-20260101T000000.000Z.tar`;
  for (const folder of [s3.url, `${s3.url}/prod`]) {
    const place = await openPlace(folder, { s3: s3.settings });
    await place.write(name, startingWith(await archiveOf()));
    await place.write("on-demand-1", startingWith(snapshotOf(2)));
  }

  const fleet = { source: { name: "prod", distribution: "etcd", backup: () => ({ s3: s3.settings }) } };
  const fetch = async (path) => {
    const backup = await fetchBackup(fleet, s3.url + path, { cacheDir }).catch((error) => error);
    await backup.close?.();
    return backup.code ?? backup.name.replace(s3.url, "");
  };
  for (const path of ["", "/"]) expect(await fetch(path)).toBe(`/${name}`);
  for (const path of ["/prod", "/prod/", `/prod/${name}`]) expect(await fetch(path)).toBe(`/prod/${name}`);
  for (const path of ["/on-demand-1", "/prod/on-demand-1"]) expect(await fetch(path)).toBe(path);
  expect(await fetch("/typo")).toBe("file-unusable");
  expect(await fetch("/prod/typo.tar")).toBe("s3-failed");
});
