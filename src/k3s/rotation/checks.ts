import { compareReleases, minorOf } from "../../artifacts/upgrade-paths.ts";
import { listHosts, type Problem } from "../../errors.ts";
import { isSignedBy, parseCertificate } from "../../pki/parse.ts";
import { serverLabel } from "../layout.ts";
import type { K3sNode } from "../node.ts";
import type { K3sSituation } from "../plan/situation.ts";
import type { K3sReview } from "../review.ts";
import { parseToken } from "../tokens.ts";
import type { K3sRotation } from "./state.ts";

/** The CA that signs is the first in its file. */
export function signerOn({ observed, paths }: K3sNode, authority: string): ReturnType<typeof parseCertificate> {
  return parseCertificate(observed.files.get(`${paths.tls}/${authority}.crt`));
}

/** What would leave the inventory at odds with the cluster, or what k3s cannot do. */
export function checkBeginning({ k3s, tokens }: K3sReview, { names }: K3sRotation): readonly Problem[] {
  const [token, agentToken] = [k3s.token, k3s.agentToken].map(parseToken);
  const problems: Problem[] = [];
  const refusePinned = (label: string): void => {
    const cause = `the inventory sets the ${label} to the one that is to be replaced`;
    const fix = "put a new one there, or take it out to get a random one; or name only what else to rotate";
    problems.push({ code: "secret-conflict", cause, fix });
  };
  if (names.includes("token") && token?.password === tokens.server.password) refusePinned("token");
  const isAgentsReplaced = names.includes("agent-token") || (names.includes("token") && !tokens.agent);
  if (isAgentsReplaced && agentToken?.password === (tokens.agent ?? tokens.server).password) {
    refusePinned("agent token");
  }
  for (const [name, given, { password }] of [
    ["token", token, tokens.server],
    ["agent-token", agentToken, tokens.agent ?? tokens.server],
  ] as const) {
    if (!given || given.password === password || names.includes(name)) continue;
    const cause = `the inventory's ${name} is not the cluster's`;
    problems.push({ code: "secret-conflict", cause, fix: `name \`${name}\` too` });
  }
  if (names.includes("ca") && (token?.hash || agentToken?.hash)) {
    problems.push({
      code: "secret-conflict",
      cause: "a token in the inventory has the hash of the CA that is to be replaced",
      fix: "give only its password, which follows `::server:` or `::node:`",
    });
  }
  const floor = minorOf(k3s.version) <= 30 ? "1.30.5+k3s1" : "1.31.1+k3s1";
  const needs = names.includes("encryption-key") ? floor : names.includes("token") ? "1.28.2+k3s1" : undefined;
  if (needs && compareReleases(k3s.version, needs) < 0) {
    const cause = `k3s rotates its ${needs === floor ? "encryption key" : "token"} only from ${needs} on`;
    problems.push({ code: "version-unsupported", cause, fix: "upgrade k3s, or name only what else to rotate" });
  }
  return problems;
}

/** A new encryption key is on one server's disk alone until k3s is through, and a new token may or may not be in force. */
export function checkRestarts({ rotation }: K3sReview, servers: readonly string[]): readonly Problem[] {
  if (!rotation?.isMoving || servers.length === 0) return [];
  return [
    {
      code: "unfinished-command",
      cause: `k3s may be in the middle of replacing its token or encryption key, so ${listHosts(servers)} must not restart`,
      fix: `run \`kubekeel ${rotation.command} ${rotation.names.join(" ")}\` again first`,
    },
  ];
}

/** kubekeel cannot restart a node that the inventory lacks. A server must restart, and so must all before a CA goes. */
export function checkOutsiders({ review, health }: K3sSituation, { dropsOld }: K3sRotation): readonly Problem[] {
  const outsiders = [...(health.nodes ?? [])].flatMap(([name, { metadata }]) => {
    const isServer = metadata.labels?.[serverLabel] !== undefined;
    return (dropsOld || isServer) && !review.k3s.nodes.some((node) => node.name === name) ? [name] : [];
  });
  if (outsiders.length === 0) return [];
  const cause = `the inventory lacks ${listHosts(outsiders)}, which the rotation would cut off`;
  return [{ code: "left-inventory", cause, fix: "list each in the inventory, or remove it from the cluster first" }];
}

/** Once all have restarted: k3s has taken the new CAs everywhere, and has issued the nodes' certificates under them. */
export function checkAuthorities({ servers, agents }: K3sReview, { former, names }: K3sRotation): readonly Problem[] {
  const [first] = servers;
  if (!first) return [];
  const hasNew = (server: K3sNode): boolean =>
    Object.entries(former).every(([authority, old]) => {
      const [own, agreed] = [server, first].map((one) => signerOn(one, authority)?.fingerprint256);
      return own !== old && own === agreed;
    });
  const signer = signerOn(first, "client-ca");
  const isReissued = ({ observed, paths }: K3sNode): boolean => {
    const certificate = parseCertificate(observed.files.get(paths.kubeletCertificate));
    return !names.includes("ca") || Boolean(certificate && signer && isSignedBy(certificate, signer));
  };
  return [...servers, ...agents]
    .filter((node) => (node.role === "server" && !hasNew(node)) || !isReissued(node))
    .map(({ host, unit }) => ({
      code: "no-progress",
      host,
      cause: "k3s has restarted here, and has not taken up the new CAs",
      fix: `see \`journalctl -u ${unit}\` there, restart it, and run the same command again`,
    }));
}
