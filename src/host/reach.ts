import { sh } from "../ssh/quote.ts";
import type { Connection, RunOptions } from "../ssh/types.ts";
import { mustRun } from "./script.ts";

export interface Destination {
  readonly address: string;
  readonly port: number;
}

/**
 * The destinations that the host's packets do not get to. A refused connection counts as reached: nothing listens yet,
 * but the answer came back. A firewall that drops, or rejects as firewalld does, shows as a time-out or as no route.
 */
export async function unreachableFrom<D extends Destination>(
  connection: Connection,
  destinations: readonly D[],
  options: RunOptions,
): Promise<readonly D[]> {
  const script = `
probe() {
  said=$(timeout 4 bash -c ': <>"/dev/tcp/$0/$1"' "$2" "$3" 2>&1) || [[ $said == *refused* ]] || echo "$1"
}
${destinations.map(({ address, port }, index) => sh`probe ${index} ${address} ${port} &`).join("\n")}
wait
`;
  const failed = (await mustRun(connection, "probe its peers", script, options)).split("\n");
  return destinations.filter((_, index) => failed.includes(String(index)));
}
