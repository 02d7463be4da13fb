import { afterAll, beforeAll, expect, test } from "vitest";
import { apply, plan, status } from "../../src/index.ts";
import { applied, changed, patience, processIds, refusal } from "../support/cluster.ts";
import { startLab, type TestLab } from "../support/lab.ts";
import { nodes, underLoad, withMembers } from "../support/membership.ts";

let lab: TestLab;

beforeAll(async () => {
  lab = await startLab({ hosts: 4 });
  await applied(await withMembers(lab, nodes(2, 3, 4)));
});
afterAll(() => lab?.down());

test("with a member cut off from its peers, nothing restarts or joins; once it is back, the change rolls", async () => {
  const members = nodes(2, 3, 4);
  const options = changed(await withMembers(lab, members), { etcd_snapshot_count: 7000 });
  await underLoad(lab, { from: "node2", members }, options, async () => {
    const peers = nodes(2, 4).map((host) => lab.host(host).address);
    const chain = `chain input {\ntype filter hook input priority 0\nip saddr { ${peers} } drop\n}\n`;
    await lab.exec("node3", "nft -f -", `table inet test {\n${chain}}\n`);
    const others = async () => (await status(options)).etcd[0].members.map(({ healthy }) => healthy);
    await expect.poll(others, patience).toEqual([true, false, true]);

    const before = await processIds(lab, members);
    const named = [{ code: "etcd-degraded", host: "node3", fix: expect.stringContaining("mend it first") }];
    expect(await refusal(apply(options))).toMatchObject(named);
    expect(await refusal(plan(await withMembers(lab, nodes(1, 2, 3, 4))))).toMatchObject(named);
    expect(await processIds(lab, members)).toEqual(before);

    await lab.exec("node3", "nft delete table inet test");
    await expect.poll(others, patience).toEqual([true, true, true]);
    await applied(options);
  });
});
