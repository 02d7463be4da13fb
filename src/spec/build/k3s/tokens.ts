import type { K3sSpec } from "../../k3s.ts";
import { splitToken } from "../../k3s-options/table.ts";
import type { NodeOptions } from "./options.ts";

const samplePassword = "changeme!";

/** A host that is given no token goes along with those that are. */
export function buildTokens(
  servers: readonly NodeOptions[],
  agents: readonly NodeOptions[],
): Pick<K3sSpec, "token" | "agentToken"> {
  const agentToken = oneToken(servers, "agent-token", "node");
  const ofServers = oneToken(servers, "token", "server");
  const fits = (agent: NodeOptions, ...tokens: readonly (string | undefined)[]): boolean =>
    tokens.some((each) => each !== undefined && passwordOf(each) === passwordOf(agent.text("token") ?? ""));

  const given = agents.filter((agent) => agent.get("token") !== undefined && !fits(agent, ofServers, agentToken));
  if (ofServers === undefined && agentToken === undefined && servers.every(({ isKnown }) => isKnown)) {
    // With no token of their own, agents join with the servers' password.
    const token = oneToken(given, "token", undefined);
    return { token: token && splitToken(token).user === "node" ? passwordOf(token) : token };
  }
  for (const agent of servers.every(({ isKnown }) => isKnown) ? given : []) {
    agent.refuse(["token"], {
      cause: "the agent's token is neither the servers' token nor their agent-token",
      fix: "remove it: agents get the right one by themselves",
    });
  }
  return { token: ofServers, agentToken };
}

function passwordOf(token: string): string | undefined {
  return splitToken(token).password;
}

function oneToken(nodes: readonly NodeOptions[], key: string, user: string | undefined): string | undefined {
  const holders = nodes.flatMap((node) => {
    const token = node.text(key);
    return token === undefined ? [] : [{ node, token, ...splitToken(token) }];
  });
  // A whole token also pins the CA, so it says more than its password.
  const chosen = holders.find((holder) => holder.user) ?? holders[0];
  if (!chosen) return undefined;

  for (const { node, token, password, user: own } of holders) {
    // Without a token of their own, the agents' is a link to the servers'.
    if (password === undefined || (own === "node" && user === "server")) {
      node.refuse([key], {
        code: "setting-invalid",
        cause: `${key} has the form of ${password === undefined ? "a bootstrap token" : "an agent's token"}, which no server takes`,
        fix: "give a password, or the content of a server's /var/lib/rancher/k3s/server/token",
      });
    } else if (password !== chosen.password || (own === chosen.user && token !== chosen.token)) {
      const cause = `${key} holds for the whole cluster, but differs from that of ${chosen.node.host}`;
      node.refuse([key], { cause, fix: "set it once, in group_vars/all" });
    } else if (password === samplePassword) {
      node.warn([key], {
        code: "setting-invalid",
        cause: `${key} is the one of k3s-ansible's sample, so anyone who reaches a server can take over the cluster`,
        fix: "before the cluster is built, remove it or choose a random one",
      });
    }
  }
  return chosen.token;
}
