import { expect, test } from "vitest";
import { parse } from "yaml";
import { nextManifest } from "../../../src/kubernetes/pod-restart.ts";

const manifestOf = (image) => `metadata: {name: api}\nspec: {containers: [{image: ${image}}]}\n`;
const [old, changed] = [manifestOf("a"), manifestOf("b")];
const fresh = { containers: ["c1"], hasRestarted: false };
const restarted = (...containers) => ({ containers, hasRestarted: true });

test("a new or changed manifest is left to the kubelet", () => {
  expect(nextManifest(old, undefined, fresh)).toEqual({ manifest: old, isSame: false });
  expect(nextManifest(changed, old, restarted("c1"))).toEqual({ manifest: changed, isSame: false });
});

test("no pod has its container stopped twice, which the kubelet would answer with a pause", () => {
  expect(nextManifest(old, old, fresh)).toEqual({ manifest: old, isSame: true });
  const second = nextManifest(old, old, restarted("c1"));
  expect(second.isSame).toBe(false);
  expect(parse(second.manifest)).toMatchObject(parse(old));
  expect(nextManifest(old, second.manifest, fresh)).toEqual({ manifest: second.manifest, isSame: true });
  expect([old, second.manifest]).not.toContain(nextManifest(old, second.manifest, restarted("c2")).manifest);
  expect(nextManifest(changed, second.manifest, fresh).manifest).toBe(changed);
});

test("a pod starts anew while the kubelet still keeps the containers of the one that it replaced", () => {
  const { manifest } = nextManifest(old, old, restarted("c1", "c2"));
  const third = nextManifest(old, manifest, restarted("c1", "c2", "c3"));
  expect(third.isSame).toBe(false);
  expect(third.manifest).not.toBe(manifest);
  // As after a run that was killed before the kubelet had read the manifest.
  expect(nextManifest(old, manifest, restarted("c1", "c2"))).toEqual({ manifest, isSame: true });
});
