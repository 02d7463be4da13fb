import { basename, dirname } from "node:path/posix";
import { provenance } from "../engine/pair-files.ts";
import type { WantedFile } from "../engine/wanted-files.ts";
import { isKnown, joined } from "../pki/material.ts";
import { settleTokens, tokenFileName, tokenListName } from "../pki/tokens.ts";
import type { KubernetesSpec, NodeSpec } from "../spec/cluster.ts";
import type { Keeping } from "./keeping.ts";
import type { Node } from "./node.ts";

export function accountsOf(nodes: readonly Pick<NodeSpec, "host" | "controlPlane" | "worker">[]): readonly string[] {
  return nodes.flatMap(({ host, controlPlane, worker }) => [
    ...(controlPlane ? [`system:kubectl-${host}`] : []),
    ...(worker ? [`system:kubelet-${host}`] : []),
  ]);
}

/** The accounts that kubekeel made for roles which the inventory no longer gives. */
export function formerAccounts({ tokenDir, nodes: listed }: KubernetesSpec, nodes: readonly Node[]): readonly string[] {
  const wanted = new Set(accountsOf(listed));
  const filed = nodes
    .filter(({ controlPlane }) => controlPlane)
    .flatMap(({ observed }) => [...observed.files.keys()].filter((path) => observed.facts.ownFiles.has(path)))
    .filter((path) => dirname(path) === tokenDir && path.endsWith(tokenFileName("")))
    .map((path) => basename(path, tokenFileName("")));
  return [...new Set(filed)].filter((account) => !wanted.has(account));
}

/** The accounts in the API servers' lists that are no present host's: the operator's own, and those of hosts that left. */
export function otherAccounts({ tokenDir, nodes: listed }: KubernetesSpec, nodes: readonly Node[]): readonly string[] {
  const own = new Set(accountsOf(listed));
  const lines = nodes.flatMap(({ observed }) => observed.files.get(`${tokenDir}/${tokenListName}`)?.split("\n") ?? []);
  const accounts = lines.flatMap((line) => /^[^,]+,([^,]+),/.exec(line)?.[1] ?? []);
  return [...new Set(accounts)].filter((account) => !own.has(account)).sort();
}

export function tokenFiles(
  { kubernetes: { tokenDir, nodes: listed, inherited }, nodes, holders: controlPlane, inUse, intent }: Keeping,
  revoked: readonly string[],
): readonly WantedFile[] {
  if (!tokenDir) return [];
  const holders = controlPlane.map(({ host, observed }) => ({
    host,
    read: (name: string) => observed.files.get(`${tokenDir}/${name}`),
  }));
  // A worker that does not answer gets no first token, but one that it has can be replaced without it.
  const present = new Set(accountsOf(nodes));
  const accounts = accountsOf(listed).filter((account) => present.has(account) || intent.replace?.has(account));
  const { list, tokens } = settleTokens(accounts, holders, inUse, revoked, intent.replace);
  // The other tool's order of the lines is no reason for a restart.
  const sorted = (text: string): string => text.split(/\r?\n/).filter(Boolean).sort().join("\n");
  const lists = inherited ? holders.flatMap(({ read }) => read(tokenListName) ?? []) : [];
  return [
    {
      path: `${tokenDir}/${tokenListName}`,
      kind: "secret",
      content: lists.find((text) => isKnown(list) && sorted(text) === sorted(list)) ?? list,
      restarts: ["kube-apiserver"],
      followsSettings: true,
    },
    ...[...tokens].map(
      ([account, token]): WantedFile => ({
        path: `${tokenDir}/${tokenFileName(account)}`,
        kind: "secret",
        content: joined(token, "\n"),
        note: provenance(token),
      }),
    ),
  ];
}
