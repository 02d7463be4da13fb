import { expect, test } from "vitest";
import { compareNode, newNodeObject, wantedNode } from "../../../src/kubernetes/node-object.ts";
import { mergePatch } from "../../support/model/world.ts";

const role = "node-role.kubernetes.io/control-plane";
const wanted = (node = {}, subnet = undefined) =>
  wantedNode({ name: "a", controlPlane: false, worker: true, labels: {}, taints: [], ...node }, "1.34.3", subnet);
const taint = (key, value) => ({ key, value, effect: "NoSchedule" });

function update(found, next) {
  const updated = mergePatch(found, compareNode(next, found).patch);
  expect(compareNode(next, updated)).toBeUndefined();
  return updated;
}

test("a control-plane host is tainted unless it is a worker too", () => {
  expect(wanted({ controlPlane: true, worker: false })).toMatchObject({
    labels: { [role]: "" },
    taints: [{ key: role }],
  });
  expect(wanted({ controlPlane: true })).toMatchObject({ labels: { [role]: "" }, taints: [] });
});

test("a Node that was just made needs no change", () => {
  const node = wanted({ labels: { tier: "gold" }, taints: [taint("gpu", "yes")] }, "10.0.1.0/24");
  expect(compareNode(node, newNodeObject(node))).toBeUndefined();
});

test("what leaves the inventory is removed, and what others put there stays", () => {
  const ours = newNodeObject(wanted({ labels: { tier: "gold", zone: "x" }, taints: [taint("gpu")] }));
  const found = mergePatch(ours, {
    metadata: { labels: { theirs: "1" } },
    spec: { taints: [taint("gpu"), taint("cordon")] },
  });
  const { metadata, spec } = update(found, wanted({ labels: { zone: "y" } }));
  expect(metadata.labels).toEqual({
    "kubernetes.io/hostname": "a",
    "kubernetes.io/os": "linux",
    theirs: "1",
    zone: "y",
  });
  expect(spec.taints).toEqual([taint("cordon")]);
});

test("a taint's new value replaces the old", () => {
  const found = newNodeObject(wanted({ taints: [taint("gpu", "1")] }));
  expect(update(found, wanted({ taints: [taint("gpu", "2")] })).spec.taints).toEqual([taint("gpu", "2")]);
});

test("a patch names the version that was read, and never moves a pod subnet", () => {
  const found = { metadata: { resourceVersion: "7" }, spec: { podCIDR: "10.0.9.0/24" } };
  expect(compareNode(wanted({}, "10.0.1.0/24"), found).patch.metadata.resourceVersion).toBe("7");
  expect(update(found, wanted({}, "10.0.1.0/24")).spec.podCIDR).toBe("10.0.9.0/24");
});

test.each(["{", "null", "7", '{"labels": 7, "taints": 7}'])(
  "the damaged note of ownership %s removes nothing",
  (note) => {
    const found = { metadata: { labels: { theirs: "1" }, annotations: { "kubekeel/owned": note } } };
    expect(update(found, wanted()).metadata.labels).toEqual({ theirs: "1" });
  },
);
