import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { generatedPages } from "../../../scripts/write-docs.ts";
import { namesIn, sections, settings, spellingsOf } from "../../../src/spec/settings/index.ts";
import { addons, derived, usualValues } from "../../../src/spec/unhonoured/defaults.ts";
import { limits } from "../../../src/spec/unhonoured/refused.ts";

test.each(Object.entries(generatedPages()))("%s is current (npm run docs)", (path, content) => {
  expect(readFileSync(new URL(`../../../${path}`, import.meta.url), "utf8")).toBe(content);
});

test("no variable has two rows, or is both honoured and not", () => {
  const honoured = Object.values(sections).flatMap(namesIn).flatMap(spellingsOf);
  expect(honoured.filter((name, index) => honoured.indexOf(name) !== index)).toEqual([]);

  const unhonoured = [usualValues, addons, ...limits.map(({ harmless }) => harmless)].flatMap(Object.keys);
  // k3s's version is refused only for a cluster that is not k3s.
  expect([...unhonoured, ...derived].filter((name) => honoured.includes(name))).toEqual(spellingsOf("k3s_version"));
});

test("every default is a clean value of its own kind", () => {
  for (const [name, setting] of Object.entries(settings).filter(([, row]) => row.default !== undefined)) {
    expect(setting.kind.parse(setting.default), name).toEqual(setting.default);
  }
});
