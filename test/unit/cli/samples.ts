import type { Plan, PlanStep } from "../../../src/engine/events.ts";

export function step(host: string, service: string, summary: string, more: Partial<PlanStep> = {}): PlanStep {
  const usual = { reason: "", impact: "none", outage: false, clusterWide: false, after: [], changes: [] } as const;
  return { id: `${host}:${summary}`, host, service, summary, ...usual, ...more };
}

export function samplePlan(workers: number): Plan {
  const members = ["cp2", "cp3", "cp1"].flatMap((host) => [
    step(host, "etcd", "write the configuration", {
      reason: "a setting changed",
      changes: [{ kind: "update", path: "/etc/etcd.env", diff: "@@ -1,2 +1,2 @@\n A=1\n-BEAT=250\n+BEAT=200\n" }],
    }),
    step(host, "etcd", "restart the member", { reason: "runs an older configuration", impact: "restart" }),
  ]);
  const joins = Array.from({ length: workers }, (_, index) => `worker${index + 1}`).map((host) =>
    step(host, "kubelet", "join", { reason: "it is new", changes: [{ kind: "create", path: `/etc/${host}.pem` }] }),
  );
  return {
    format: 1,
    cluster: "prod",
    steps: [...members, ...joins],
    notes: ["there is no node-local DNS"],
    unreachable: [],
    later: [],
  };
}
