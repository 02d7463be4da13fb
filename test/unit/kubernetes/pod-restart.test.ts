import { expect, test } from "vitest";
import { parse } from "yaml";
import { nextManifest } from "../../../src/kubernetes/pod-restart.ts";

const manifestOf = (image) => `metadata: {name: api}\nspec: {containers: [{image: ${image}}]}\n`;
const [old, changed] = [manifestOf("a"), manifestOf("b")];

test("a new or changed manifest is left to the kubelet", () => {
  expect(nextManifest(old, undefined, undefined)).toEqual({ manifest: old, isSame: false });
  expect(nextManifest(changed, old, "c1")).toEqual({ manifest: changed, isSame: false });
});

test("no pod has its container stopped twice, which the kubelet would answer with a pause", () => {
  expect(nextManifest(old, old, undefined)).toEqual({ manifest: old, isSame: true });
  const second = nextManifest(old, old, "c1");
  expect(second.isSame).toBe(false);
  expect(parse(second.manifest)).toMatchObject(parse(old));
  expect(nextManifest(old, second.manifest, undefined)).toEqual({ manifest: second.manifest, isSame: true });
  expect([old, second.manifest]).not.toContain(nextManifest(old, second.manifest, "c2").manifest);
  expect(nextManifest(changed, second.manifest, undefined).manifest).toBe(changed);
});
