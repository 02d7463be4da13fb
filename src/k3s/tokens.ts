import { createHash } from "node:crypto";
import type { WantedContent } from "../engine/wanted-files.ts";
import { KubekeelError, listHosts } from "../errors.ts";
import { electSecret, lostSecret, tally } from "../pki/election.ts";
import type { Material } from "../pki/material.ts";
import type { K3sSpec } from "../spec/k3s.ts";
import type { K3sNode } from "./node.ts";
import type { K3sRotation } from "./rotation/state.ts";

/** k3s's tokens are a bare password, or `K10<hash of the CA>::<user>:<password>`, which also pins the cluster. */
interface Parsed {
  readonly password: string;
  readonly hash?: string;
  readonly user?: string;
}

export interface Token {
  readonly password: Material;
  /** Absent until a server has made the CA. */
  readonly hash?: string;
  /** In the long form, which exists once a server has started. */
  readonly pinned: Material;
  /** The form that the nodes' files must have. Default: whichever fits. */
  readonly form?: "bare" | "pinned";
}

export interface Tokens {
  readonly server: Token;
  /** Absent where the agents use the servers' token, as they do by default. */
  readonly agent?: Token;
}

export function parseToken(text: string | undefined): Parsed | undefined {
  const token = text?.trim();
  if (!token) return undefined;
  const [, hash, user, password = token] = /^K10([\da-f]*)::([^:]*):(.+)$/s.exec(token) ?? [];
  return { password, hash: hash || undefined, user };
}

export interface TokenSources {
  readonly k3s: K3sSpec;
  readonly nodes: readonly K3sNode[];
  /** The servers that have the cluster's state. */
  readonly holders: readonly K3sNode[];
  /** The server that is up before any host joins. */
  readonly first: K3sNode;
  readonly hasRun: boolean;
  readonly rotation?: K3sRotation;
  /** The tokens that a command is about to replace, so that the inventory may have the new ones. */
  readonly replace?: ReadonlySet<string>;
}

/** The password encrypts the CAs in the datastore, so a server that is given another never starts again. */
export function settleTokens(sources: TokenSources): Tokens {
  const { k3s, rotation, replace } = sources;
  const speaker = chooseSpeaker(sources);
  const issued = speaker && confirmed(sources, tokenOn(speaker, "issuedToken"));
  if (!speaker || !issued) return tokensToCome(sources);

  const ofAgents = {
    ...(confirmed(sources, tokenOn(speaker, "issuedAgentToken")) ?? tokenOn(speaker, "agentToken") ?? issued),
    ...(rotation?.secrets["agent-token"] && { password: rotation.secrets["agent-token"] }),
    hash: issued.hash,
  };
  const expected = (name: "token" | "agent-token", given: string | undefined, actual: Parsed): Parsed => {
    const { password } = parseToken(given) ?? actual;
    const isComing = rotation ? password === rotation.secrets[name] : replace?.has(name);
    return isComing ? { ...actual, password } : actual;
  };
  refuseMisfit("token", k3s.token, expected("token", k3s.token, issued), speaker);
  refuseMisfit("agent token", k3s.agentToken, expected("agent-token", k3s.agentToken, ofAgents), speaker);
  // While the servers differ in their CA no hash fits them all.
  const form = rotation?.names.includes("ca") ? ({ form: rotation.isClosing ? "pinned" : "bare" } as const) : {};
  return {
    server: { ...knownToken("server", issued), ...form },
    agent: ofAgents.password === issued.password ? undefined : { ...knownToken("node", ofAgents), ...form },
  };
}

export function knownToken(user: "server" | "node", { password, hash }: Parsed): Token {
  return { password, hash, pinned: `K10${hash ?? ""}::${user}:${password}\n` };
}

/** Where the datastore holds the CAs and keys that this password encrypts. */
export function bootstrapKey(password: string): string {
  return `/bootstrap/${createHash("sha256").update(password).digest("hex").slice(0, 12)}`;
}

/** k3s issues a new token before its datastore has it, and may fail in between. kubekeel hands it out only afterwards. */
function confirmed({ holders, rotation }: TokenSources, issued: Parsed | undefined): Parsed | undefined {
  if (!issued || issued.password !== rotation?.secrets.token) return issued;
  const handedOut = holders.flatMap((one) => tokenOn(one, "token")?.password ?? []);
  return handedOut.includes(issued.password) ? issued : { ...issued, password: handedOut[0] ?? issued.password };
}

function tokenOn(
  { observed, paths }: K3sNode,
  file: "issuedToken" | "issuedAgentToken" | "token" | "agentToken",
): Parsed | undefined {
  return parseToken(observed.files.get(paths[file]));
}

/** After `k3s token rotate` the servers differ until all have restarted. The new token is the one written last. */
function chooseSpeaker({ k3s, holders, rotation }: TokenSources): K3sNode | undefined {
  const written = ({ observed, paths }: K3sNode): number => observed.stats.get(paths.issuedToken)?.modified ?? 0;
  const speakers = holders.filter((one) => tokenOn(one, "issuedToken")).sort((a, b) => written(b) - written(a));
  const rotated = speakers.find((one) => tokenOn(one, "issuedToken")?.password === rotation?.secrets.token);
  if (rotated) return rotated;
  const passwords = tally(
    speakers.map((one) => ({ host: one.host, value: tokenOn(one, "issuedToken")?.password ?? "" })),
  );
  if (passwords.length < 2 || k3s.token) return speakers[0];
  throw new KubekeelError({
    code: "secret-conflict",
    cause: `the servers have different tokens: ${passwords.map(({ hosts }) => listHosts(hosts)).join(" and ")}`,
    fix: "if it was rotated, put the new one in the inventory",
  });
}

function refuseMisfit(label: string, given: string | undefined, actual: Parsed, { host, paths }: K3sNode): void {
  const token = parseToken(given);
  if (!token || fits(token, actual)) return;
  const path = label === "token" ? paths.issuedToken : paths.issuedAgentToken;
  const rotate = `; to make it the cluster's, run \`kubekeel tokens rotate ${label.replace(" ", "-")}\``;
  throw new KubekeelError({
    code: "secret-conflict",
    cause: `the inventory's ${label} ${token.password === actual.password ? "names the CA of another cluster" : "is not the cluster's"}`,
    fix: `take it out of the inventory, or copy it from ${path} on ${host}${token.password === actual.password ? "" : rotate}`,
  });
}

function fits(token: Parsed, { password, hash }: Pick<Token, "password" | "hash">): boolean {
  return token.password === password && (!token.hash || token.hash === hash);
}

/** No server has got as far as writing its tokens. What an earlier run handed out still counts. */
function tokensToCome({ k3s, nodes, holders, first, hasRun }: TokenSources): Tokens {
  const isInUse = hasRun || holders.length > 0;
  const handedOut = (label: "token" | "agent token", among: readonly K3sNode[]): Parsed | undefined => {
    const found = among.flatMap((node) =>
      (["token", "agentToken"] as const).flatMap((file) => {
        const token = node.observed.facts.ownFiles.has(node.paths[file]) && tokenOn(node, file);
        const isForAgents = token && (file === "agentToken" || token.user === "node");
        return token && isForAgents === (label === "agent token")
          ? [{ ...token, host: node.host, value: token.password }]
          : [];
      }),
    );
    const password = electSecret(`the ${label}`, found, isInUse);
    // A cluster that never ran may have had a CA, and will make another.
    const hash = isInUse ? found.find((one) => one.password === password && one.hash)?.hash : undefined;
    return password ? { password, hash } : undefined;
  };
  const given = parseToken(k3s.token);
  if (given?.hash && !isInUse && k3s.datastore.kind !== "outside") {
    throw new KubekeelError({
      code: "secret-conflict",
      cause: "the inventory's token names the CA of another cluster: this one is new, and will make its own",
      fix: "give only the password, which follows `::server:`",
    });
  }
  const used = handedOut("token", holders.length > 0 ? holders : nodes);
  if (isInUse && used) refuseMisfit("token", given?.password, used, first);
  if (isInUse && !used && !given) throw lostSecret("its token");

  const server: Material = given?.password ?? used?.password ?? { make: "token", id: "k3s" };
  const ofAgents = isInUse ? handedOut("agent token", nodes) : undefined;
  const agent = (parseToken(k3s.agentToken) ?? ofAgents)?.password;
  const hash = used?.hash ?? ofAgents?.hash;
  const copy = (path: string): Material => ({ make: "copy", host: first.host, path });
  return {
    server: { password: server, hash, pinned: copy(first.paths.issuedToken) },
    agent:
      agent && agent !== server ? { password: agent, hash, pinned: copy(first.paths.issuedAgentToken) } : undefined,
  };
}

/** A file that fits is kept, in whichever form. The server that makes the CA can only be given the bare password. */
export function tokenFile({ observed }: K3sNode, path: string, token: Token, isFirst: boolean): WantedContent {
  const found = observed.files.get(path);
  const parsed = parseToken(found);
  if (token.form === "pinned") return { path, kind: "secret", content: token.pinned };
  if (token.form === "bare") return { path, kind: "secret", content: token.password };
  if (found && parsed && fits(parsed, token)) return { path, kind: "secret", content: found };
  return { path, kind: "secret", content: isFirst ? token.password : token.pinned };
}
