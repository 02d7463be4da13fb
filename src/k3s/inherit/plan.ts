import { cannotAdopt } from "../../engine/legacy.ts";
import type { Problem } from "../../errors.ts";
import { presentVersion } from "../../host/programs.ts";
import { isRunning } from "../../host/state.ts";
import { isOwnNode, ownership } from "../../kubernetes/node-object.ts";
import { isSetUp, type K3sNode } from "../node.ts";
import { faultOf, ids, type K3sSituation, type K3sStep, seatOf } from "../plan/situation.ts";
import { personalKeys } from "./bequeath.ts";

/** The files say what k3s would start with. Only the cluster can tell whether that is what runs. */
export function checkAdoptable(situation: K3sSituation): readonly Problem[] {
  const { servers, agents, holders } = situation.review;
  const ailing = servers.flatMap((server) => {
    const seat = seatOf(situation, server);
    // The next `apply` would move its data aside, and have it join anew.
    const isApart = !holders.includes(server) || (seat && !situation.health.roster?.seated.includes(seat));
    const fault = faultOf(situation, server) ?? (isApart && `it is no member of the datastore as ${server.address}`);
    return fault ? [cannotAdopt(server.host, `this server is unhealthy (${fault})`, "mend it first")] : [];
  });
  return ailing.length > 0 ? ailing : [...servers, ...agents].flatMap((node) => checkNode(situation, node));
}

function checkNode({ health }: K3sSituation, { host, name, unit, address, observed }: K3sNode): readonly Problem[] {
  const found = health.nodes?.get(name);
  if (!isRunning(observed, unit))
    return [cannotAdopt(host, `${unit}.service has not finished starting`, "mend it first")];
  if (!found)
    return [cannotAdopt(host, `the cluster has no Node ${name}`, "set node-name in its config.yaml to its Node's")];

  const addresses = (found.status?.addresses ?? [])
    .filter(({ type }) => type === "InternalIP")
    .map((one) => one.address);
  const [running, installed] = [
    found.status?.nodeInfo?.kubeletVersion?.replace(/^v/, ""),
    presentVersion(observed, "k3s"),
  ];
  if (addresses.length > 0 && !addresses.includes(address)) {
    const cause = `its Node has the address ${addresses.join(", ")}, and its options lead to ${address}`;
    return [cannotAdopt(host, cause, "set node-ip in its config.yaml to its Node's")];
  }
  if (running === installed) return [];
  return [cannotAdopt(host, `it runs k3s ${running}, and has ${installed} installed`, "finish that upgrade first")];
}

/** None of it changes what a pod or k3s sees. */
export function planTakeover(situation: K3sSituation): readonly K3sStep[] {
  const { servers, agents } = situation.review;
  return [...servers, ...agents].flatMap((node) => planMarking(situation, node));
}

/** It claims only the labels and taints that the Node has. Whether to add the others is for the next plan to show. */
function planMarking({ review, health }: K3sSituation, node: K3sNode): readonly K3sStep[] {
  const { host, name } = node;
  const found = health.nodes?.get(name);
  const labels = Object.fromEntries(
    Object.entries(node.labels).filter(([key, value]) => found?.metadata.labels?.[key] === value),
  );
  const taints = node.taints.filter(({ key, value = "", effect }) =>
    found?.spec?.taints?.some((one) => one.key === key && (one.value ?? "") === value && one.effect === effect),
  );
  const wanted = { name, labels, taints, annotations: ownership(labels, taints) };
  // A Node that is marked already would lose what it was marked for.
  if (!found || isOwnNode(found)) return [];
  return [
    {
      id: ids.node(host),
      host,
      service: "node",
      summary: "mark the Node as kubekeel's",
      reason: "`--prune` removes no other",
      impact: "none",
      actions: [{ type: "update-node", api: review.servers.map(({ api }) => api), wanted }],
    },
  ];
}

/** What a host that is about to join an adopted cluster cannot have from its peers. */
export function warnOfCopies({ review }: K3sSituation): readonly Problem[] {
  const nodes = [...review.servers, ...review.agents];
  const optionsOf = ({ observed }: K3sNode) => observed.spec.inherited?.k3s?.options ?? {};
  const hasUsualAddress = ({ address, observed }: K3sNode): boolean => address === observed.facts.defaultRoute?.address;
  return nodes
    .filter((node) => node.observed.spec.inherited?.k3s?.isCopy && !isSetUp(node))
    .flatMap((node): readonly Problem[] => {
      const peers = nodes.filter((peer) => peer.role === node.role && isSetUp(peer));
      const lacks = (key: string, peer: K3sNode): boolean =>
        key === "node-ip" ? hasUsualAddress(node) && !hasUsualAddress(peer) : !(key in node.config);
      const lacking = peers.flatMap((peer) =>
        Object.keys(optionsOf(peer)).filter((key) => personalKeys.test(key) && lacks(key, peer)),
      );
      const naming = Object.entries(optionsOf(node))
        .filter(
          ([key]) => !/^(config|data-dir|write-kubeconfig|log|etcd-snapshot-dir|default-local-storage-path)$/.test(key),
        )
        .filter(([, value]) => [value].flat().some((item) => /(^|=)\/\w/.test(String(item))))
        .map(([key]) => key);
      const warning = (keys: readonly string[], cause: string, fix: string): readonly Problem[] =>
        keys.length > 0
          ? [{ code: "inventory-differs", host: node.host, cause: `${cause} ${[...new Set(keys)].join(", ")}`, fix }]
          : [];
      return [
        ...warning(
          lacking,
          "the inventory does not give it what its peers each set for themselves:",
          "give it its own",
        ),
        ...warning(naming, "it copies from its peers options that name paths:", "put any such files on the host first"),
      ];
    });
}
