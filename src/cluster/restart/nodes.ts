import type { Endpoint } from "../../engine/channels.ts";
import type { Problem } from "../../errors.ts";
import type { ApiHealth } from "../../kubernetes/client.ts";

type HealthByHost = ReadonlyMap<string, ApiHealth>;

export function healthyFirst(servers: readonly Endpoint[], health: HealthByHost): readonly Endpoint[] {
  const isAiling = ({ host }: Endpoint): number => Number(!!health.get(host)?.fault);
  return servers.toSorted((a, b) => isAiling(a) - isAiling(b));
}

/** An API server that is not ready may itself be restarted. No other may. */
export function checkApiServers(
  servers: readonly Endpoint[],
  health: HealthByHost,
  chosen: ReadonlySet<string>,
): readonly Problem[] {
  return servers.flatMap(({ host }): readonly Problem[] => {
    const { fault } = health.get(host) ?? {};
    if (!fault || !servers.some((other) => other.host !== host && chosen.has(other.host))) return [];
    const cause = `this API server is not ready (${fault}), so no other may restart`;
    return [{ code: "control-plane-degraded", host, cause, fix: "mend it first, or restart it alone with --limit" }];
  });
}
