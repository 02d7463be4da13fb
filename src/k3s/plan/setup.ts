import type { HostAction } from "../../engine/host-actions.ts";
import { isAsAdopted } from "../../engine/legacy.ts";
import { isOwed } from "../../engine/observed-host.ts";
import { installStepId, systemStepId } from "../../engine/program-review.ts";
import { activation, describeUpgrades, stagingStepId } from "../../engine/program-upgrade.ts";
import { reviewUnit, type UnitReview } from "../../engine/unit-review.ts";
import { type FileReview, reviewFiles, type WantedContent } from "../../engine/wanted-files.ts";
import { lapsedTrust } from "../../etcd/layout.ts";
import { certificatesStepId } from "../../etcd/step-ids.ts";
import { isRunning } from "../../host/state.ts";
import { isKnown } from "../../pki/material.ts";
import {
  bootstrapFile,
  changedKeys,
  configFile,
  optionalFiles,
  otherFiles,
  startupFiles,
  tokenFiles,
} from "../files.ts";
import { hasForeignUnit, meantFiles, versionedLinks, withoutForeignText } from "../inherit/rewrite.ts";
import { chooseJoinUrl, registrationUrl } from "../join-url.ts";
import { bootstrapPath, debts, k3sPart, manifestsAmong, registriesPath } from "../layout.ts";
import { isStopped, type K3sNode } from "../node.ts";
import { type Programs, reviewPrograms } from "../programs.ts";
import type { Server } from "../review.ts";
import { parseToken } from "../tokens.ts";
import {
  type AnyAction,
  ids,
  isMigrating,
  type K3sSituation,
  type K3sStep,
  type Planning,
  seatOf,
} from "./situation.ts";

/** What one host's k3s needs, before it is decided when. */
export interface Setup<N extends K3sNode = K3sNode> extends Programs {
  readonly node: N;
  readonly unit?: UnitReview;
  /** The keys of `config.yaml` that change. */
  readonly changedKeys: readonly string[];
  /** For the server that makes the datastore: what takes that power from it again. */
  readonly closing: readonly HostAction[];
  /** The server is to have all its certificates issued anew. An agent asks for new ones at every start. */
  readonly renews: boolean;
}

/** k3s reads these only when a node first gets in. kubekeel changes labels and taints through the API. */
const keysForJoining = ["server", "node-label", "node-taint"];

const renewsAtStart = "k3s renews its certificates only when it starts";

/** Importing the images of an air-gapped release can take minutes. */
const startSeconds = 600;

export function setUp<N extends K3sNode>(planning: Planning, node: N): Setup<N> {
  const { review, seated, ownEtcd } = planning;
  const { host, observed, unit, role } = node;
  const server = seated.find((one) => one.host === host);
  const isFirst = review.founder?.host === host;
  const makesStore = server !== undefined && review.store !== "external" && (isFirst || isMigrating(planning, server));

  const programs = reviewPrograms(review.k3s, node);
  const renews = server?.store !== undefined && (review.renewsAll || isOwed(observed, debts.renewal));
  const isForeign = hasForeignUnit(node);
  const hasPlace = role === "agent" || (server !== undefined && !makesStore);
  const rewriting = isForeign ? whyRewritten(planning, node, hasPlace && programs.upgrades.length === 0) : undefined;
  if (isForeign && !rewriting) {
    const others = reviewFiles(observed, otherFiles(review, node), manifestsAmong(observed.facts.ownFiles, node.paths));
    return { ...programs, node, unit: reviewUnit(observed, unit, others), changedKeys: [], closing: [], renews };
  }

  const lasting = { joinUrl: joinUrlOf(planning, node), datastore: planning.datastoreKeys(node), isFirst };
  // With a `server` it would join that one, and not make the datastore.
  const placement = makesStore ? { ...lasting, joinUrl: undefined } : lasting;
  const config = configFile(review, node, placement);
  const changed = changedKeys(node, config);
  const isIn = server?.store !== undefined || isRunning(observed, unit);
  const isQuiet = isIn && changed.every((key) => keysForJoining.includes(key));

  // A first start owes no restart: the run that follows a kill would disturb a voter that has only just joined.
  const isPristine = isStopped(node) && !server?.store;
  const restarting = (file: WantedContent): WantedContent => (isPristine ? file : { ...file, restarts: [unit] });
  const configuration = isQuiet ? config : restarting(config);
  const wanted = [
    ...tokenFiles(review.tokens, node, isFirst).map((file) =>
      review.rotation && hasPassword(node, file) ? file : restarting(file),
    ),
    // It takes over from the other tool's unit and environment. After a power cut, k3s must not find its options in neither.
    ...(isForeign ? [configuration] : []),
    ...startupFiles(node).map(restarting),
    ...otherFiles(review, node),
    ...(isForeign ? versionedLinks(node) : [configuration]),
    ...(makesStore ? [restarting(bootstrapFile(review))] : []),
  ];
  const unwanted = optionalFiles(node).filter((path) => !wanted.some((file) => file.path === path));
  const reviewed = owingForRemovals(reviewFiles(observed, wanted, unwanted), node);
  const files = withoutForeignText(node, reviewed, String(config.content));
  const certificates = role === "server" ? ownEtcd?.certificates.get(host) : undefined;
  const closing = { type: "write-files", files: [configFile(review, node, lasting)], remove: [bootstrapPath] } as const;
  return {
    ...programs,
    node,
    unit: reviewUnit(observed, unit, files, certificates && [certificates], rewriting),
    changedKeys: changed,
    closing: makesStore ? [closing] : [],
    renews,
  };
}

/**
 * Why an adopted node gets kubekeel's files now, if it does. No plan starts it on the other tool's: those may have a former
 * token, a `cluster-init` that would found a second cluster, or a `server` that has left.
 */
function whyRewritten({ review }: Planning, node: K3sNode, isUndisturbed: boolean): string | undefined {
  const { host, observed, unit } = node;
  if (review.rewritesAll) return "the other tool's files would keep the former credentials";
  if (review.renewals.has(host)) return renewsAtStart;
  const isInDebt = [unit, ...Object.values(debts)].some((debt) => isOwed(observed, debt));
  if (!isUndisturbed || isInDebt || review.renewsAll || !isRunning(observed, unit)) return "it has to start anew";
  if (isAsAdopted(observed, meantFiles(review, node))) return undefined;
  return "the inventory, or a file of the other tool's, differs from what was adopted";
}

/** Whether the token's file changes only in its form, which k3s need not restart for. */
function hasPassword({ observed }: K3sNode, { path, content }: WantedContent): boolean {
  return isKnown(content) && parseToken(observed.files.get(path))?.password === parseToken(content)?.password;
}

/** A k3s that runs still has the registries of a file that is deleted. */
function owingForRemovals(files: FileReview, node: K3sNode): FileReview {
  if (!files.changes.some(({ path, kind }) => kind === "delete" && path === registriesPath(node))) return files;
  const owes = [node.unit];
  return { ...files, owes, actions: files.actions.map((action) => ({ ...action, owes })) };
}

function joinUrlOf({ review, health, seated, joiners }: Planning, node: K3sNode): string | undefined {
  if (node.role === "server" && review.store !== "etcd") return undefined;
  // Some releases would take the old credentials from that server's disk, and not the new ones from their own data.
  if (review.rotation && !review.rotation.isClosing && seated.some(({ host }) => host === node.host)) return undefined;
  const url = registrationUrl(review.k3s);
  const registration = url ? { url, answers: health.registrationAnswers ?? false } : undefined;
  return chooseJoinUrl(node, { servers: [...seated, ...joiners], serving: seated, registration });
}

export function about(
  { ownEtcd }: Planning,
  { node, unit, upgrades }: Setup,
): Omit<K3sStep, "id" | "summary" | "actions"> {
  const { host, role } = node;
  const ofEtcd = role === "server" && ownEtcd ? [certificatesStepId(host), ...ownEtcd.healthy] : [];
  return {
    host,
    service: node.unit,
    reason: describeUpgrades(upgrades.slice(-1)) || (unit?.reason ?? ""),
    impact: "none",
    changes: unit?.changes,
    needs: [systemStepId(host), installStepId(k3sPart, host), stagingStepId(k3sPart, host), ...ofEtcd],
  };
}

/** Writes the files, puts a new release in place, and has systemd start it, without waiting. */
export function launching({ node, unit, upgrades, renews }: Setup): readonly AnyAction[] {
  const restart: AnyAction = renews
    ? { type: "restart-renewed", k3s: node.layout, binary: `${node.installDir}/k3s` }
    : { type: "restart-unit", unit: node.unit };
  const act = unit?.need === "start" && upgrades.length === 0 && !renews ? unit.act : [restart];
  return [...(unit?.prepare ?? []), ...activation(upgrades, [node.unit]), ...act];
}

export function awaitingUnit({ unit }: K3sNode): HostAction {
  return { type: "await-unit", unit, seconds: startSeconds };
}

/** Until the server's member, if it has one, is a voter, and its API is ready. */
export function awaitingServer(situation: K3sSituation, server: Server): readonly AnyAction[] {
  const { unit, api, member } = server;
  return [
    ...(seatOf(situation, server) ? [{ type: "await-member", unit, member: member.endpoint } as const] : []),
    { type: "await-api", unit, server: api },
  ];
}

export function settled({ unit, observed, layout }: K3sNode): HostAction {
  return {
    type: "settle",
    services: [
      ...Object.values(debts).filter((debt) => isOwed(observed, debt)),
      ...(layout.datastore === "own-etcd" ? [lapsedTrust(unit)] : []),
      unit,
    ],
  };
}

/** Why a k3s that runs must restart, if it must. */
export function restartReason(planning: Planning, setup: Setup): string | undefined {
  return whyStale(planning, setup) ?? (hasLostNode(planning, setup) ? "its Node is gone" : undefined);
}

/** What a restart begins with. */
export function secondLook(planning: Planning, setup: Setup): readonly AnyAction[] {
  const isOnlyReason = !whyStale(planning, setup) && !setup.unit && hasLostNode(planning, setup);
  return isOnlyReason ? [{ type: "skip-if-registered", api: planning.api, node: setup.node.name }] : [];
}

/** A kubelet registers only once. A server with peers in etcd loses its member with its Node, and joins again. */
function hasLostNode({ review, health, seated }: Planning, { node }: Setup): boolean {
  const hasPeers = node.store === "etcd" && seated.length > 1;
  return health.nodes?.has(node.name) === false && review.witnesses.length > 0 && !hasPeers;
}

function whyStale({ review }: Planning, { node, unit, upgrades, renews }: Setup): string | undefined {
  if (upgrades.length > 0) return describeUpgrades(upgrades.slice(-1));
  if (renews || review.renewsAll) return "its certificates are to be issued anew";
  if (unit?.need === "restart") return review.rotation ? "its credentials are being rotated" : unit.reason;
  return review.renewals.has(node.host) ? renewsAtStart : undefined;
}

export function planUpdate(planning: Planning, setup: Setup): readonly K3sStep[] {
  const { node, unit } = setup;
  if (unit?.need !== "update") return [];
  const actions = [...unit.prepare, ...unit.act];
  return [{ ...about(planning, setup), id: ids.update(node.host), summary: `update ${node.unit}'s files`, actions }];
}
