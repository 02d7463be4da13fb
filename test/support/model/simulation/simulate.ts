import { type ApplyOptions, ModelCluster } from "../cluster.ts";
import * as accidents from "./accidents.ts";
import type { Family } from "./families.ts";
import { randomFrom } from "./random.ts";
import { listedHosts } from "./state.ts";
import { type Attempt, Story } from "./story.ts";

/** These lose no data, so no race with the run can put the cluster beyond mending. */
const harmless = [
  accidents.stopUnit,
  accidents.breakMember,
  accidents.partition,
  accidents.powerOff,
  accidents.moveLead,
];

/** A cluster, new or running, meets mishaps and runs that die. No run may break a rule, and a last one must converge. */
export async function simulate(family: Family, seed: number, tamper?: ApplyOptions["tamper"]): Promise<Story> {
  const random = randomFrom(seed);
  const inventory = family.inventories[random(family.inventories.length)];
  const isNew = random(15) === 0;
  const story = new (family.Story ?? Story)(
    isNew ? new ModelCluster(inventory) : await ModelCluster.built(inventory),
    random,
    tamper,
  );
  story.lines.push(`seed ${seed}: ${isNew ? "new" : "running"} ${JSON.stringify(inventory)}`);

  try {
    for (let rounds = 1 + random(3); rounds > 0 && story.faults.length === 0; rounds--) {
      for (let count = 1 + random(3), tries = 20; count > 0 && tries > 0; tries--) {
        if (story.befall(story.pick(family.mishaps))) count--;
      }
      story.cluster.world.pass(story.pick([0, 60_000]));
      await story.apply(attemptOn(story, family.chances * (isNew ? 3 : 1), family.midRun));
      if (random(3) === 0) story.befall(accidents.mend);
    }
    if (story.faults.length === 0) await story.finish();
  } catch (error) {
    story.faults.push(error.stack);
  }
  return story;
}

function attemptOn({ cluster, random, pick }: Story, chances: number, midRun: Family["midRun"] = harmless): Attempt {
  const hosts = listedHosts(cluster).map(({ name }) => name);
  return {
    prune: random(4) > 0,
    limit: random(8) === 0 ? [pick(hosts), pick(hosts)].join() : undefined,
    killAt: random(3) > 0 ? random(chances) : undefined,
    meanwhile: random(4) === 0 ? { step: random(chances / 5), mishap: pick(midRun) } : undefined,
    losesAnswer: random(4) === 0 ? () => random(2) === 0 : undefined,
  };
}
