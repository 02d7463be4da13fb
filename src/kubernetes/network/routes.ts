import { tally } from "../../pki/election.ts";
import type { NodeObject } from "../objects.ts";
import type { KubernetesReview } from "../review.ts";
import { assignSubnets, type Route, routesIn, routingScript, routingScriptPath } from "./bridge.ts";

export interface Routing {
  /** Each node's pod subnet, by its name. */
  readonly subnets: ReadonlyMap<string, string>;
  /** It still routes to the nodes that are leaving, whose pods serve until they are drained. */
  readonly script: string;
  /** The routes that no host has yet. */
  readonly added: readonly Route[];
  /** The subnets that go once the drains are done, and the script without them. */
  readonly ending?: { readonly subnets: readonly string[]; readonly script: string };
}

/** A route lasts as long as its Node, whether or not the host answers or the inventory still lists it. */
export function settleRouting(
  { kubernetes, nodes, absent }: KubernetesReview,
  found: ReadonlyMap<string, NodeObject> | undefined,
  leaving: readonly string[],
): Routing {
  const scripts = tally(
    nodes.flatMap(({ host, observed }) => {
      const value = observed.files.get(routingScriptPath);
      return value ? [{ host, value }] : [];
    }),
  ).map(({ value }) => value);
  const existing = new Map(
    scripts
      .toReversed()
      .flatMap(routesIn)
      .map(({ subnet, via }) => [subnet, via]),
  );
  const registered = new Map(
    [...(found ?? [])].flatMap(([name, { spec }]) => (spec?.podCIDR ? [[name, spec.podCIDR] as const] : [])),
  );
  const subnets = assignSubnets(kubernetes, nodes, registered, existing);
  const own = nodes.map(({ name, observed }) => ({ subnet: subnets.get(name) ?? "", via: observed.spec.address }));
  const owned = new Set(own.map(({ subnet }) => subnet));
  const others = [...existing].filter(([subnet]) => !owned.has(subnet)).map(([subnet, via]) => ({ subnet, via }));

  const holders = new Map([...registered].map(([name, subnet]) => [subnet, name]));
  const isAllKnown = found !== undefined && absent.every(({ name }) => registered.has(name));
  const ends = ({ subnet }: Route): boolean => {
    const holder = holders.get(subnet);
    return holder === undefined ? isAllKnown : leaving.includes(holder);
  };
  const scriptWith = (routes: readonly Route[]): string => {
    const wanted = routingScript(kubernetes.podSubnet, [...own, ...routes]);
    // The order of the lines is no reason to write it again.
    const sorted = (text: string): string => text.split("\n").sort().join("\n");
    return scripts.find((text) => sorted(text) === sorted(wanted)) ?? wanted;
  };
  const ended = others.filter(ends).map(({ subnet }) => subnet);
  return {
    subnets,
    script: scriptWith(others),
    added: own.filter(({ subnet, via }) => existing.get(subnet) !== via),
    ending: ended.length > 0 ? { subnets: ended, script: scriptWith(others.filter((one) => !ends(one))) } : undefined,
  };
}
