import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { chooseBackup, fetchBackup } from "../../../src/backup/fetch.ts";
import { gatherSecrets } from "../../../src/backup/gather-secrets.ts";
import { judgeTrial } from "../../../src/backup/trial.ts";
import { backupCreate } from "../../../src/index.ts";
import { archiveOf, sampleRecord } from "../../support/backups.ts";

const folder = mkdtempSync(join(tmpdir(), "kubekeel-choices-"));
afterAll(() => rmSync(folder, { recursive: true }));

const [id, otherId] = [sampleRecord.cluster.id, "f".repeat(16)];
const named = (name, clusterId, day) => `${name}-${clusterId}-2026010${day}T000000.000Z.tar`;

describe("which backup", () => {
  const names = [named("prod", id, 1), named("prod", id, 2), named("prod-eu", "e".repeat(16), 4), "notes.txt"];
  const choose = (more, options) =>
    chooseBackup(
      "place",
      [...names, ...more].map((name) => ({ name })),
      "prod",
      options,
    );
  const rebuilt = named("prod", otherId, 3);

  test("none, if a wrong clock has dated one", () => {
    expect(() => choose([`prod-${id}-29990101T000000.000Z.tar`], { clusterIds: [id] })).toThrow("in the future");
  });

  test("the newest of the hosts' cluster, unless an interrupted run began with another", () => {
    expect(choose([rebuilt], { clusterIds: [id] })).toBe(names[1]);
    expect(choose([rebuilt], { prefer: `s3://bucket/${names[0]}` })).toBe(names[0]);
  });

  test("blank hosts go by the name, and do not guess between two clusters of that name", () => {
    expect(choose([], {})).toBe(names[1]);
    const problems = [expect.objectContaining({ code: "backup-foreign", details: [rebuilt, names[1]] })];
    expect(() => choose([rebuilt], {})).toThrow(expect.objectContaining({ problems }));
    expect(() => choose([], { clusterIds: [otherId] })).toThrow(/only of others/);
  });

  test("a file is judged by what it holds, whatever it is called", async () => {
    writeFileSync(join(folder, named("prod", otherId, 1)), await archiveOf());
    const fetch = async (from, source, clusterIds) => {
      const fleet = { source: { name: "prod", distribution: "etcd", backup: () => ({ s3: {} }), ...source } };
      const backup = await fetchBackup(fleet, from, { cwd: folder, cacheDir: folder, clusterIds }).catch(
        (error) => error,
      );
      await backup.close?.();
      return backup.code ?? backup.name;
    };
    expect(await fetch(".", {}, [])).toBe(join(folder, named("prod", otherId, 1)));
    expect(await fetch(".", {}, [otherId])).toBe("backup-foreign");
    expect(await fetch(named("prod", otherId, 1), { name: "test" }, [])).toBe("backup-foreign");
    expect(await fetch(".", { distribution: "k3s" }, [])).toBe("backup-foreign");
    expect(await fetch("missing.tar", {}, [])).toBe("file-unusable");
    expect(await fetch(undefined, {}, [])).toBe("usage");
    const scheduled = { source: { backup: () => ({ s3: {}, to: join(folder, "missing"), intervalSeconds: 60 }) } };
    await expect(fetchBackup(scheduled, undefined, { cacheDir: folder })).rejects.toMatchObject({
      problems: [{ fix: expect.stringContaining("on the members") }],
    });
  });
});

describe("which keys", () => {
  const inFolder = (path, files) => Object.entries(files).map(([name, text]) => [`${path}/${name}`, text]);
  const member = (name, files, record = sampleRecord) => ({
    name,
    record,
    files: new Map(inFolder(record.layout.etcdCertDir, files)),
  });
  const pair = (of) => ({ "ca.pem": `${of} certificate`, "ca-key.pem": `${of} key` });
  const saved = (...hosts) => Object.fromEntries(gatherSecrets(hosts));

  test("those that most hosts hold, with a rotation's files and no leaf", () => {
    const usual = { ...pair("real"), "ca-next.pem": "next", "member-b-key.pem": "leaf" };
    expect(saved(member("a", pair("odd")), member("b", usual), member("c", usual))).toEqual({
      "etcd/ca.pem": "real certificate",
      "etcd/ca-key.pem": "real key",
      "etcd/ca-next.pem": "next",
    });
  });

  test("a tie never pairs one CA's certificate with another's key", () => {
    const hosts = [
      member("a", { "ca.pem": "1", "ca-key.pem": "4" }),
      member("b", { "ca.pem": "2", "ca-key.pem": "3" }),
    ];
    expect(saved(...hosts)).toEqual({ "etcd/ca.pem": "1", "etcd/ca-key.pem": "4" });
  });

  test("a lost file comes from another host, and one that none has is refused", () => {
    expect(saved(member("a", { "ca.pem": "1" }), member("b", { "ca-key.pem": "2" }))["etcd/ca-key.pem"]).toBe("2");
    expect(() => saved(member("a", { "ca.pem": "1" }))).toThrow(/ca-key.pem is on none of a/);
  });

  test("Kubernetes needs a control-plane host, and its tokens and encryption key if it has them", () => {
    const record = { ...sampleRecord, cluster: { ...sampleRecord.cluster, distribution: "kubernetes" } };
    const etcd = member("a", pair("real"), record);
    expect(() => saved(etcd)).toThrow(/no control-plane host answers/);

    const node = { controlPlane: true, certDir: "/pki", tokenDir: "/tokens", encryption: "secretbox for secrets" };
    const names = ["ca.crt", "ca.key", "front-proxy-ca.crt", "front-proxy-ca.key", "sa.key", "apiserver.key"];
    const files = new Map([...names.map((name) => [`/pki/${name}`, name]), ["/tokens/known_tokens.csv", "list"]]);
    const controlPlane = { name: "b", record: { ...record, layout: { members: [], node } }, files };
    expect(() => saved(etcd, controlPlane)).toThrow(/secrets_encryption.yaml is on none/);
    files.set("/pki/secrets_encryption.yaml", "keys");
    expect(Object.keys(saved(etcd, controlPlane))).toHaveLength(9);
  });
});

test("a scratch etcd must have the member's revision, and its hash where the two can be compared", () => {
  const saved = { kind: "etcd", revision: 10, hash: 7, compactRevision: -1 };
  expect(judgeTrial("file", saved, { revision: 12, hash: 7, compactRevision: 0 })).toBe("matches");
  expect(judgeTrial("file", saved, { revision: 12, hash: 8, compactRevision: 5 })).toBe("incomparable");
  expect(judgeTrial("file", saved, { revision: 12 })).toBe("incomparable");
  expect(judgeTrial("file", undefined, { revision: 12, hash: 8 })).toBe("unrecorded");
  expect(() => judgeTrial("file", saved, { revision: 12, hash: 8, compactRevision: -1 })).toThrow(/the hash 8/);
  expect(() => judgeTrial("file", saved, { revision: 9 })).toThrow(/revision 9/);
});

test.each([
  [{}, /no place was named/],
  [{ to: "s3://bucket/folder" }, /would go to s3:.* unencrypted/],
  [{ to: folder, keep: 0 }, /keep is 0/],
  [{ to: folder, recipients: ["age1typo"] }, /recipient 1/],
])("a backup with %j is refused before any host is asked", async (options, cause) => {
  const inventory = join(folder, "hosts.ini");
  writeFileSync(inventory, "[etcd]\na ansible_host=127.0.0.1\n");
  const env = { AWS_ACCESS_KEY_ID: "id", AWS_SECRET_ACCESS_KEY: "secret", AWS_ENDPOINT_URL: "http://127.0.0.1:1" };
  // Reaching for a host would end the call with another error.
  const onEvent = ({ type }) => expect(type).not.toBe("connecting");
  await expect(backupCreate({ inventory, env, onEvent, ...options })).rejects.toThrow(cause);
});
