import fc from "fast-check";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { fromYaml, overlay, toYaml } from "../../../src/kubernetes/documents.ts";
import { parseKubeconfig, renderKubeconfig } from "../../../src/kubernetes/kubeconfig.ts";

const awkward = fc.oneof(
  fc.string({ unit: fc.constantFrom(..."a1 \t\n\"'\\:#-&*!|>{}[],%@`~é") }),
  fc.constantFrom("on", "No", "y", "~", "null", "0644", "1e3", "1_000", "0x1f", "1:30", "2024-01-01", "---", "1.30"),
);

test("text stays text for a reader of YAML 1.1", () => {
  const property = fc.property(fc.dictionary(awkward, fc.array(awkward, { maxLength: 3 }), { maxKeys: 3 }), (data) => {
    expect(parse(toYaml(data), { version: "1.1" })).toEqual(data);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test("names stay text in a kubeconfig", () => {
  const property = fc.property(awkward, (name) => {
    const found = { server: "https://192.0.2.1:6443", authority: "CA", certificate: "CERT", key: "KEY" };
    const text = renderKubeconfig({ ...found, cluster: name, user: name, credentials: found });
    expect(parseKubeconfig(text)).toEqual(found);
    expect(parse(text, { version: "1.1" }).contexts[0].context).toEqual({ cluster: name, user: name });
  });
  fc.assert(property, { seed: 1 });
});

test.each([undefined, "", "{", "text", "clusters: 7", "a: *missing"])("the kubeconfig %j holds nothing", (text) => {
  expect(parseKubeconfig(text)).toEqual({});
});

test("several documents come back apart", () => {
  expect(fromYaml(toYaml({ a: "x\n---\ny" }, { b: 1 }))).toEqual([{ a: "x\n---\ny" }, { b: 1 }]);
});

test("an overlay merges maps and replaces lists", () => {
  expect(overlay({ map: { a: 1, b: 1 }, list: [1] }, { map: { b: 2 }, list: [2] })).toEqual({
    map: { a: 1, b: 2 },
    list: [2],
  });
});

test("Go's reader, which takes 0o17 for a number, gets it quoted", () => {
  expect(toYaml({ value: "0o17" })).toMatch(/["']0o17["']/);
});
