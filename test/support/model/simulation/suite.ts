import { expect, test } from "vitest";
import { type ApplyOptions, ModelCluster } from "../cluster.ts";
import type { ModelInventory } from "../inventory.ts";
import type { Family } from "./families.ts";
import type { Mishap } from "./mishap.ts";
import { randomFrom } from "./random.ts";
import { simulate } from "./simulate.ts";
import { Story } from "./story.ts";

const storiesShown = 5;

/** `SEEDS=17` plays one seed again and prints its story; `SEEDS=1-50000` hunts. */
export function testSeeds(family: Family, count: number): void {
  const [first, last = first] = (process.env.SEEDS ?? `1-${count}`).split("-").map(Number);
  test(`no run breaks a rule, for the seeds ${first} to ${last}`, { timeout: 0 }, async ({ annotate }) => {
    const failures = [];
    let runs = 0;
    for (let seed = first; seed <= last && failures.length < storiesShown; seed++) {
      const story = await simulate(family, seed);
      runs += story.runs;
      if (story.faults.length > 0) failures.push(story.describe());
      else if (first === last) console.log(story.describe());
    }
    await annotate(`${runs} runs of apply`);
    expect(failures.join("\n")).toBe("");
  });
}

/** The change is made again and again, and its run dies at each chance in turn. One more run must finish it. */
export function testKills(
  changes: readonly [name: string, inventory: ModelInventory, change: Mishap][],
  Telling = Story,
): void {
  test.skipIf(process.env.SEEDS).each(changes)(
    "%s survives a kill at every step",
    { timeout: 0 },
    async (_, inventory, change) => {
      for (let killAt = 0; ; killAt++) {
        const story = new Telling(await ModelCluster.built(inventory), randomFrom(1));
        expect(story.befall(change)).toBe(true);
        const outcome = await story.apply({ prune: true, killAt });
        if (outcome === "killed") await story.apply({ prune: true });
        expect(story.faults, story.describe()).toEqual([]);
        if (outcome !== "killed") return expect([outcome, killAt > 0]).toEqual(["done", true]);
      }
    },
  );
}

type Tamper = NonNullable<ApplyOptions["tamper"]>;

/** Each flaw is put into every plan, and some seed must show the harm. One that is rare names the mishaps that bring it out. */
export function testFlaws(
  family: Family,
  flaws: readonly [name: string, tamper: Tamper, harm: RegExp, mishaps?: Mishap[]][],
): void {
  test.skipIf(process.env.SEEDS).for(flaws)(
    "it notices a plan with %s",
    { timeout: 0 },
    async ([, tamper, harm, mishaps = family.mishaps]) => {
      for (let seed = 1; seed <= 500; seed++) {
        if ((await simulate({ ...family, mishaps }, seed, tamper)).faults.some((fault) => harm.test(fault))) return;
      }
      expect.unreachable("no seed showed the harm");
    },
  );
}

export const without =
  (...types: string[]): Tamper =>
  (step) => ({ ...step, actions: step.actions.filter(({ type }) => !types.includes(type)) });

export const unordered =
  (kind: RegExp): Tamper =>
  (step) => {
    const others = (ids: readonly string[] = []) => ids.filter((id) => !kind.test(id));
    return { ...step, after: others(step.after), needs: others(step.needs) };
  };

export const changing =
  (change: (action) => object): Tamper =>
  (step) => ({ ...step, actions: step.actions.map((action) => ({ ...action, ...change(action) })) });
