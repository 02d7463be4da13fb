import "../../support/model/simulation/paper-pki.ts";
import { join } from "node:path";
import { expect, test } from "vitest";
import { config, plan } from "../../../src/index.ts";
import { enter } from "../../support/model/stage.ts";
import { World } from "../../support/model/world.ts";

test.each(["etcd", "kubernetes", "k3s"])("the example of %s is honoured whole, and can be built", async (name) => {
  const inventory = join(import.meta.dirname, "../../../examples", name);
  const { distribution, hosts, ignored, warnings } = await config({ inventory });
  expect({ distribution, ignored, warnings }).toEqual({ distribution: name, ignored: [], warnings: [] });

  const world = new World();
  const names = hosts.map((host) => world.host(host.name).name);
  enter(world);
  const { steps } = await plan({ inventory });
  expect([...new Set(steps.map(({ host }) => host))].sort()).toEqual(names);
});
