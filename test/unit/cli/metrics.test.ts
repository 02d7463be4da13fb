import { expect, test } from "vitest";
import { renderMetrics } from "../../../src/cli/render/metrics.ts";

const member = {
  name: "a",
  healthy: true,
  leader: true,
  learner: false,
  database: { bytes: 9, usedBytes: 4, quotaBytes: null },
};
const lines = renderMetrics({
  name: 'pr"od\\',
  healthy: false,
  problems: [{ code: "etcd-degraded" }, { code: "etcd-degraded" }],
  etcd: [{ name: "main", alarms: [], members: [member, { ...member, name: "b", healthy: false, database: null }] }],
  apiServers: [],
  nodes: [],
  certificates: ["1970-01-01T00:01:00Z", "1970-01-01T00:02:00Z"].map((expires) => ({
    host: "a",
    path: "/ca.pem",
    expires,
  })),
  lastBackup: null,
});
const samplesOf = (name) =>
  lines.filter((line) => line.startsWith(`kubekeel_${name}{`)).map((line) => line.replace(/.*?od\\\\",?/, "{"));

test("labels are escaped, and each series comes once, after its type", () => {
  expect(lines.slice(1, 3)).toEqual(["# TYPE kubekeel_healthy gauge", 'kubekeel_healthy{cluster="pr\\"od\\\\"} 0']);
  expect(samplesOf("problems")).toEqual(['{code="etcd-degraded"} 2']);
  expect(samplesOf("certificate_expiry_timestamp_seconds")).toEqual(['{host="a",path="/ca.pem"} 60']);
});

test("what is unknown has no sample", () => {
  expect(samplesOf("etcd_member_healthy")).toEqual(['{etcd="main",member="a"} 1', '{etcd="main",member="b"} 0']);
  expect(samplesOf("etcd_database_bytes")).toEqual(['{etcd="main",member="a"} 9']);
  expect(lines.join()).not.toMatch(/quota_bytes|last_backup|node_ready/);
});
