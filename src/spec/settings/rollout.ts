import type { BatchSize } from "../cluster.ts";
import { duration, secondsOf } from "../formats.ts";
import { boolean, integer, kind, matching, orEmpty, text } from "../kinds.ts";
import { rows } from "./setting.ts";

const batchSize = kind<BatchSize>("a number of hosts, or a share such as 20%", (value) => {
  const [, digits, isShare] = /^([1-9]\d{0,5})(%)?$/.exec(text.parse(value)) ?? [];
  const number = Number(digits);
  if (!digits || (isShare && number > 100)) return undefined;
  return isShare ? { percent: number } : { hosts: number };
});

// To kubectl, zero means for ever. Here a drain that is stuck must end.
const timeLimit = kind(
  "a duration such as 6m, longer than zero",
  (value) => secondsOf(duration.parse(value)) || undefined,
);

/** These say how a run goes about its work, not what the cluster is. So they have no `default`, which hosts would record. */
export const rollout = rows(
  { scope: "cluster", usedBy: "nodes" },
  {
    serial: {
      kind: batchSize,
      unset: "one, then a fifth of the rest, 20 at most",
      doc: "How many workers are upgraded or restarted at once.",
    },
    drain_nodes: { kind: boolean, unset: "`true`", doc: "Whether a node is drained for an upgrade or a `restart`." },
    drain_timeout: { kind: timeLimit, unset: "`360s`", doc: "How long one node's drain may take." },
    drain_grace_period: {
      kind: integer(-1),
      unset: "each pod's own",
      doc: "The seconds that an evicted pod has to stop; at least 1 is given. `-1` is the same as unset.",
    },
    drain_pod_selector: {
      kind: orEmpty(matching("a label selector", /^[\w./=!,() -]+$/)),
      doc: "Only pods with these labels are evicted.",
    },
  },
);
