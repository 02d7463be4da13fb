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

/** The hardware address that answers for an address on one of the host's links. No firewall hides that. */
export async function neighbourAt(
  connection: Connection,
  address: string,
  options: RunOptions,
): Promise<string | undefined> {
  const script = sh`
address=${address}
ip neighbour flush to "$address" || true
echo >"/dev/udp/$address/9" || true
for _ in {1..10}; do ip neighbour show to "$address" | grep lladdr && break; sleep 0.1; done`;
  const { stdout } = await connection.run(script, { ...options, timeoutMs: 30_000 });
  return /lladdr (\S+)/.exec(stdout)?.[1];
}
