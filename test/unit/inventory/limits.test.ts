import { expect, test } from "vitest";
import { oversizedInventories } from "../../support/oversized-inventories.ts";
import { load, problemOf } from "./support.ts";

test.each(oversizedInventories)("%s is refused", async (_, code, files) => {
  const problem = await problemOf(async () => (await load(files())).variables()("a").get("v0"));
  expect(problem).toMatchObject({ code, at: { file: expect.any(String) } });
});

test("a template over 5,000 hosts is within the limits", async () => {
  const inventory = await load({
    hosts: 'n[1:5000] ip=\'{{ inventory_hostname | regex_replace("^n(.*)$", "10.0.\\1") }}\'',
    "group_vars/all":
      "peers: \"{% for h in groups.all %}{{ h }}={{ hostvars[h].ip }}{{ ',' if not loop.last }}{% endfor %}\"",
  });
  expect(inventory.variables()("n1").get("peers")).toMatch(/^n1=10\.0\.1,.*,n5000=10\.0\.5000$/);
});
