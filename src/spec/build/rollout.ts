import type { RolloutSpec } from "../cluster.ts";
import type { SettingsReader } from "../reader.ts";

export function buildRollout(read: SettingsReader): RolloutSpec {
  const grace = read.get("drain_grace_period") ?? -1;
  return {
    batch: read.get("serial"),
    drains: read.get("drain_nodes") ?? true,
    drain: {
      timeoutSeconds: read.get("drain_timeout") ?? 360,
      // With zero the API would drop the pod at once, while its containers may still run.
      graceSeconds: grace < 0 ? undefined : Math.max(grace, 1),
      podSelector: read.get("drain_pod_selector"),
    },
  };
}
