import { idsOf, placeAfter, stepId } from "../../engine/step.ts";
import type { OnServer } from "../actions/credentials.ts";
import { tokenFiles } from "../files.ts";
import { debts } from "../layout.ts";
import type { K3sNode } from "../node.ts";
import type { AnyAction, K3sStep } from "../plan/situation.ts";
import type { K3sReview, Server } from "../review.ts";
import { knownToken, type Tokens } from "../tokens.ts";
import { authoritiesAmong, type K3sRotation, k3sRotationPath } from "./state.ts";

/** One change to what the datastore holds for all servers. The ordinary planner then restarts those that must see it. */
export interface Move {
  readonly summary: string;
  readonly actions: readonly AnyAction[];
  readonly restarts: readonly K3sNode[];
  readonly renews?: boolean;
  readonly outage?: boolean;
  /** The tokens that the nodes need from then on. */
  readonly tokens?: Tokens;
  /** The nodes get those before k3s is told, and not after. */
  readonly spreadsFirst?: boolean;
  /** No node should restart before it is made. */
  readonly isUrgent?: boolean;
  /** No server may restart from when it has begun until it counts. */
  readonly isFragile?: boolean;
}

/** By name, so that a run which goes on asks the server that the first one asked. */
function speakerOf({ holders }: K3sReview): Server {
  const [speaker] = holders.toSorted((a, b) => (a.host < b.host ? -1 : 1));
  if (!speaker) throw new Error("a rotation needs a server that has run");
  return speaker;
}

export function movesOf(review: K3sReview, { names, dropsOld, secrets }: K3sRotation): readonly Move[] {
  const { servers, agents, tokens } = review;
  const speaker = speakerOf(review);
  const on: OnServer = { k3s: speaker.layout, binary: `${speaker.installDir}/k3s` };
  const [authorities, everyNode] = [authoritiesAmong(names), [...servers, ...agents]];
  const ofAuthorities = names.includes("ca") ? everyNode : servers;
  const moves: Move[] = [];

  if (authorities.length > 0) {
    const actions = [{ type: "extend-authorities", ...on, authorities } as const];
    moves.push({
      summary: "hand k3s new CAs, cross-signed by the old",
      actions,
      restarts: ofAuthorities,
      renews: true,
    });
  }
  if (dropsOld) {
    const urls = servers.map(({ api }) => `https://${api.address}:${api.port}`);
    const actions = [{ type: "cut-authorities", ...on, authorities, urls } as const];
    moves.push({ summary: "have k3s trust only the new CAs", actions, restarts: ofAuthorities, outage: true });
  }
  if (secrets["agent-token"]) {
    const password = secrets["agent-token"];
    moves.push({
      summary: "hand k3s the new agent token",
      actions: [{ type: "store-agent-token", ...on, password }],
      restarts: everyNode,
      tokens: { ...tokens, agent: knownToken("node", { password, hash: tokens.server.hash }) },
      // A server that started on the old one would write it back, and then refuse its next start.
      spreadsFirst: true,
      isUrgent: true,
    });
  }
  if (secrets.token) {
    const password = secrets.token;
    const isTaken = tokens.server.password === password;
    const change = { k3s: speaker.layout, server: speaker.api, former: tokens.server.password, password };
    moves.push({
      summary: "hand k3s the new token",
      actions: isTaken ? [] : [{ type: "rotate-token", ...change }],
      restarts: tokens.agent || secrets["agent-token"] ? servers : everyNode,
      tokens: { ...tokens, server: knownToken("server", { password, hash: tokens.server.hash }) },
      isUrgent: isTaken,
      isFragile: true,
    });
  }
  const key = secrets["service-account-key"];
  for (const signs of key ? [false, true] : []) {
    moves.push({
      summary: `have k3s ${signs ? "sign with" : "accept"} the new service-account key`,
      actions: [{ type: "store-service-key", ...on, key: key ?? "", signs }],
      restarts: servers,
    });
  }
  if (names.includes("encryption-key")) {
    moves.push({
      summary: "have k3s encrypt all Secrets under a new key",
      actions: [{ type: "rotate-encryption", ...on }],
      restarts: servers,
      outage: servers.length > 1,
      isFragile: true,
    });
  }
  return moves;
}

/** Makes the move, leaves the nodes owing their restarts, and only then counts it. */
export function planMove(review: K3sReview, rotation: K3sRotation, move: Move): readonly K3sStep[] {
  const { host, unit } = speakerOf(review);
  const { summary, actions, outage } = move;
  const about = { id: stepId("rotate-k3s", host), host, service: unit, reason: "it was asked for" };
  const telling: K3sStep[] = actions.length > 0 ? [{ ...about, summary, impact: "none", outage, actions }] : [];
  const owings = move.restarts.map((node) => planDebt(node, move));
  const [first, second] = move.spreadsFirst ? [owings, telling] : [telling, owings];
  const holds =
    move.isFragile && telling.length > 0 ? planNotes(review, { ...rotation, isMoving: true }, "hold-servers") : [];
  const steps = [
    ...holds,
    ...first.map((step) => placeAfter(step, idsOf(holds))),
    ...second.map((step) => placeAfter(step, idsOf(first))),
  ];
  const notes = planNotes(review, { ...rotation, done: rotation.done + 1, isMoving: false }, "count-rotation");
  return [...steps, ...notes.map((step) => placeAfter(step, idsOf(steps)))];
}

function planDebt(node: K3sNode, { tokens, renews }: Move): K3sStep {
  const { host, unit, role } = node;
  const files = tokens ? tokenFiles(tokens, node, false) : [];
  return {
    id: stepId("owe-k3s", host),
    host,
    service: unit,
    summary: tokens ? "write the new token, and note that k3s must restart" : "note that k3s must restart",
    reason: "it reads its credentials only when it starts",
    impact: "none",
    actions: [{ type: "write-files", files, owes: renews && role === "server" ? [debts.renewal, unit] : [unit] }],
  };
}

/** The API servers publish their CAs for aggregated servers, and remove none from there by themselves. */
export function planPublishing(review: K3sReview, { names, dropsOld }: K3sRotation): readonly K3sStep[] {
  const { host, unit, observed, paths, api } = speakerOf(review);
  const keys = { "client-ca": "client-ca-file", "request-header-ca": "requestheader-client-ca-file" };
  const actions = Object.entries(keys).flatMap(([file, key]): readonly AnyAction[] => {
    const authority = observed.files.get(`${paths.tls}/${file}.crt`);
    return authority && authoritiesAmong(names).includes(file)
      ? [{ type: "publish-client-ca", api: [api], key, authority }]
      : [];
  });
  if (!dropsOld || actions.length === 0) return [];
  const summary = "take the old CAs out of the ConfigMap extension-apiserver-authentication";
  return [
    {
      id: "publish-k3s",
      host,
      service: unit,
      summary,
      reason: "aggregated API servers trust what it lists",
      impact: "none",
      actions,
    },
  ];
}

/** Without a rotation, they remove its note. */
export function planNotes({ servers }: K3sReview, rotation: K3sRotation | undefined, id: string): readonly K3sStep[] {
  const action = rotation
    ? { files: [{ path: k3sRotationPath, kind: "secret", content: JSON.stringify(rotation) } as const] }
    : { files: [], remove: [k3sRotationPath] };
  return servers.map(({ host }) => ({
    id: stepId(id, host),
    host,
    service: "record",
    summary: rotation ? "note how far the rotation has come" : "forget the rotation",
    reason: rotation ? "an interrupted run goes on from there" : "it is done",
    impact: "none",
    actions: [{ type: "write-files", ...action }],
  }));
}
