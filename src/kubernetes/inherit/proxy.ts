import { isDeepStrictEqual } from "node:util";
import type { Variables } from "../../inventory/types.ts";
import { secondsOf } from "../../spec/formats.ts";
import { isMap } from "../../spec/kinds.ts";
import { fromYaml, overlay, toYaml } from "../documents.ts";
import { parseKubeconfig } from "../kubeconfig.ts";
import type { Addon } from "../plan/addon.ts";
import type { Planning } from "../plan/situation.ts";
import { keptServer } from "./servers.ts";

/** An adopted kube-proxy stays as it is found, but for its release, its server, and the fields that the inventory sets. */
export function describeAdoptedProxy(
  { review, health: { objects }, api }: Planning,
  usualServer: string,
): Pick<Addon, "inputs" | "found" | "isPresent" | "actions"> | undefined {
  const { inherited, images, kubeProxy: asked = {} } = review.kubernetes;
  const { proxyKubeconfig: kubeconfig, proxyImage, proxyConfiguration, applied } = objects ?? {};
  if (!inherited || kubeconfig === undefined || !proxyImage) return undefined;

  const isAsAdopted = review.version === inherited.version && images.repository === inherited.repository;
  const image = isAsAdopted ? proxyImage : `${images.repository}/kube-proxy:v${review.version}`;
  const dialled = parseKubeconfig(kubeconfig).server ?? "";
  const server = keptServer(review, undefined, dialled) ?? usualServer;

  const [stored = {}] = fromYaml<Variables>(proxyConfiguration);
  const [{ configuration: former = {} } = {}] = fromYaml<{ configuration?: Variables }>(applied?.["kube-proxy"]);
  const live = spelledAs({ ...stored, mode: stored.mode || "iptables" }, asked);
  const wanted = overlay(without(live, former), asked);
  const data = {
    ...(!isDeepStrictEqual(wanted, live) && { "config.conf": toYaml(wanted) }),
    ...(server !== dialled && { "kubeconfig.conf": kubeconfig.replace(dialled, server) }),
  };
  const inputs = toYaml({ image, server, configuration: asked });
  const found = toYaml({ image: proxyImage, server: dialled, configuration: within(live, asked) });
  return { inputs, found, isPresent: found === inputs, actions: [{ type: "amend-proxy", api, image, data }] };
}

/** kubeadm stores `900s` as `15m0s`. */
function spelledAs(fields: Variables, model: Variables): Variables {
  const isDuration = (value: unknown): value is string =>
    typeof value === "string" && /^([\d.]+(ms|s|m|h))+$/.test(value);
  const entries = Object.entries(fields).map(([name, value]) => {
    const other = model[name];
    if (isMap(value) && isMap(other)) return [name, spelledAs(value, other)];
    return [name, isDuration(value) && isDuration(other) && secondsOf(value) === secondsOf(other) ? other : value];
  });
  return Object.fromEntries(entries);
}

/** The fields that `shape` has too, in its order. */
function within(fields: Variables, shape: Variables): Variables {
  const entries = Object.entries(shape).flatMap(([name, inner]) => {
    const value = fields[name];
    return value === undefined ? [] : [[name, isMap(value) && isMap(inner) ? within(value, inner) : value]];
  });
  return Object.fromEntries(entries);
}

function without(fields: Variables, shape: Variables): Variables {
  const entries = Object.entries(fields).flatMap(([name, value]) => {
    const inner = shape[name];
    if (inner === undefined) return [[name, value]];
    return isMap(value) && isMap(inner) ? [[name, without(value, inner)]] : [];
  });
  return Object.fromEntries(entries);
}
