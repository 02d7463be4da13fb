import "../../support/model/shortcuts.ts";
import { expect, test } from "vitest";
import { ModelCluster } from "../../support/model/cluster.ts";

test("the plan says why a host that has left cannot be stopped, while there is still time to mend that", async () => {
  const cluster = await ModelCluster.built({ groups: { etcd: ["a", "b", "c", "d"] }, variables: {} });
  cluster.inventory = { ...cluster.inventory, groups: { etcd: ["a", "b", "c"] } };
  cluster.world.host("d").refusesSsh = true;

  const { warnings } = await cluster.plan({ prune: true });

  expect(warnings).toMatchObject([
    {
      host: "d",
      cause: expect.stringContaining("(no route to host), so it is not stopped"),
      fix: expect.stringContaining("in no group"),
    },
  ]);
});
