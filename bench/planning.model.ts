import "../test/support/model/seams.ts";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { nodesPath } from "../src/kubernetes/objects.ts";
import { ModelCluster } from "../test/support/model/cluster.ts";
import { Host } from "../test/support/model/host.ts";
import { enter } from "../test/support/model/stage.ts";
import { World } from "../test/support/model/world.ts";

const { SITUATION: situation, HOSTS: count = "5000" } = process.env;
const servers = ["a", "b", "c"];
const pattern = "pattern";
const workers = Array.from({ length: Number(count) - servers.length }, (_, index) => `worker${index}`);
const addressOf = (index: number): string => `172.16.${index >> 7}.${(index & 127) + 1}`;
const variables = { kube_version: "1.34.3", kube_pods_subnet: "10.0.0.0/11" };

function blankWorld(): World {
  const world = new World();
  for (const name of servers) world.host(name);
  for (const [index, name] of workers.entries()) world.hosts.set(name, new Host(name, addressOf(index)));
  return world;
}

/** The model builds one worker, and the others are its copies under their own names and addresses. */
async function builtWorld(): Promise<World> {
  const groups = { etcd: servers, kube_control_plane: servers, kube_node: [pattern] };
  const { world } = await ModelCluster.built({ groups, variables });
  const original = world.host(pattern);
  const node = JSON.stringify(world.objects.get(`${nodesPath}/${pattern}`));
  for (const [index, name] of workers.entries()) {
    const copy = Object.assign(original.copy(), { name, address: addressOf(index) });
    const renamed = (text: string): string => text.replaceAll(pattern, name).replaceAll(original.address, copy.address);
    for (const [path, entry] of copy.files) {
      if ("content" in entry && renamed(entry.content) !== entry.content)
        copy.put(path, renamed(entry.content), entry.mode);
    }
    world.hosts.set(name, copy);
    world.objects.set(`${nodesPath}/${name}`, JSON.parse(renamed(node)));
  }
  world.hosts.delete(pattern);
  world.objects.delete(`${nodesPath}/${pattern}`);
  return world;
}

test("the library's `plan`, from reading the inventory to the finished plan", async () => {
  const world = situation === "blank" ? blankWorld() : await builtWorld();
  const cwd = mkdtempSync(join(tmpdir(), "kubekeel-bench-"));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  const lines = ["[etcd]", ...servers, "[kube_control_plane]", ...servers, "[kube_node]", ...workers];
  writeFileSync(join(cwd, "hosts.ini"), lines.join("\n"));

  // The tests' short cut through YAML would flatter the product.
  vi.doUnmock("../src/kubernetes/documents.ts");
  vi.resetModules();
  const { plan } = await import("../src/operations/plan.ts");
  enter(world);
  const extraVars = [{ ...variables, ...(situation === "upgrade" && { kube_version: "1.34.4" }) }];
  const started = process.hrtime.bigint();
  const { steps } = await plan({ inventory: "hosts.ini", cwd, extraVars });
  const seconds = Number(process.hrtime.bigint() - started) / 1e9;

  expect(steps.length === 0, steps[0]?.id).toBe(situation === "converged");
  console.log(JSON.stringify({ seconds, megabytes: process.resourceUsage().maxRSS / 1024, steps: steps.length }));
});
