import type { Value } from "../../../inventory/types.ts";
import { listHosts } from "../../findings.ts";
import { sharedByServers } from "../../k3s-options/table.ts";
import { show } from "../../readings.ts";
import type { NodeOptions } from "./options.ts";

export type Shared = { readonly [Key in keyof typeof sharedByServers]: Value };

/** The options that hold for the whole cluster. Servers that differ in one are refused. */
export function agreeOn(servers: readonly NodeOptions[]): Shared {
  const known = servers.filter(({ isKnown }) => isKnown);
  const agreed = Object.entries(sharedByServers).map(([key, usual]) => {
    const describe = (value: Value): string =>
      key === "datastore-endpoint" && value ? "a secret" : show(value ?? undefined);
    const dispute = findDispute(known, key, (server) => server.get(key) ?? usual, describe);
    dispute?.at.refuse([key], { cause: `${key} must be the same on all servers, but ${dispute.sides}`, fix });
    return [key, known[0]?.get(key) ?? usual];
  });

  const disabled = (server: NodeOptions): string[] => [...server.list("disable")].sort();
  const balancer = findDispute(
    known,
    "disable",
    (server) => disabled(server).includes("servicelb"),
    (off) => (off ? "off" : "on"),
  );
  const others = balancer ? undefined : findDispute(known, "disable", disabled, show);
  balancer?.at.refuse(["disable"], { cause: `servicelb must be the same on all servers, but ${balancer.sides}`, fix });
  others?.at.warn(["disable"], {
    code: "setting-conflict",
    cause: `one server will delete what another deploys, since disable ${others.sides}`,
    fix,
  });
  return Object.fromEntries(agreed);
}

const fix = "set it once, for the group of all servers";

/** `at` is a server that sets the key, so that a line can be named. */
function findDispute(
  servers: readonly NodeOptions[],
  key: string,
  valueOn: (server: NodeOptions) => Value,
  describe: (value: Value) => string,
): { readonly at: NodeOptions; readonly sides: string } | undefined {
  const sides = new Map<string, NodeOptions[]>();
  for (const server of servers) {
    const value = JSON.stringify(valueOn(server));
    sides.set(value, [...(sides.get(value) ?? []), server]);
  }
  const smallestFirst = [...sides].sort(([, a], [, b]) => a.length - b.length);
  const at = smallestFirst.flatMap(([, side]) => side).find((server) => server.get(key) !== undefined);
  if (sides.size < 2 || !at) return undefined;
  const named = smallestFirst.map(
    ([value, side]) => `${describe(JSON.parse(value))} on ${listHosts(side.map(({ host }) => host))}`,
  );
  return { at, sides: `is ${named.join(" and ")}` };
}
