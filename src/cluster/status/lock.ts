import { lockHolderOn } from "../../engine/lock.ts";
import type { Fleet } from "../fleet.ts";
import type { RecordedHost } from "../recorded.ts";

/** Each run once, as the host that it locked first names it. */
export async function lockStatus(hosts: readonly RecordedHost[], fleet: Fleet): Promise<readonly string[]> {
  const found = await fleet.each(hosts, ({ name }) => lockHolderOn(fleet.connectionTo(name), fleet.signal));
  const holders = found.filter((holder) => holder !== undefined).sort();
  const runOf = (holder: string | undefined): string | undefined => holder?.replace(/ since \S+$/, "");
  return holders.filter((holder, index) => runOf(holder) !== runOf(holders[index - 1]));
}
