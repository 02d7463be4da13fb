import type { RotationFiles } from "../engine/rotation-files.ts";
import type { Authority } from "../pki/authority.ts";
import { splitBundle, standsFor } from "../pki/bundle.ts";
import { tally } from "../pki/election.ts";
import { isKnown, joined, type Material } from "../pki/material.ts";
import { parseCertificate } from "../pki/parse.ts";
import { isDueForRenewal } from "../pki/verdict.ts";
import { authorityDays } from "./certificate-table.ts";
import type { Node } from "./node.ts";

/**
 * Each CA that came by rotation, signed by the one before it. API servers present these with their own certificate, so
 * that a pod which read an earlier CA when it started still knows them. No server accepts a client because of them.
 */
export interface CrossSigning extends RotationFiles {
  /** From the CA that signs now, backwards. */
  readonly chain: readonly Material[];
}

export function settleCrossSigning(certDir: string, nodes: readonly Node[], ca: Authority, now: number): CrossSigning {
  const path = `${certDir}/ca-cross.crt`;
  const copies = tally(nodes.map(({ host, observed }) => ({ host, value: observed.files.get(path) ?? "" })));
  const [longest = []] = copies.map(({ value }) => liveBlocks(value, now)).sort((a, b) => b.length - a.length);
  const all = [...newBridge(ca, longest), ...longest];

  const signer = ca.signer?.certificate ?? ca.found ?? ca.certificate;
  const start = all.findIndex((block) =>
    isKnown(block) ? isKnown(signer) && standsFor(block, signer) : ca.signer !== undefined,
  );
  const note = "the new CA, signed by the old";
  return {
    chain: start < 0 ? [] : all.slice(start),
    wanted: all.length > 0 ? [{ path, kind: "certificate", content: joined(...all), note }] : [],
    unwanted: all.length > 0 ? [] : [path],
  };
}

function liveBlocks(text: string, now: number): readonly string[] {
  return splitBundle(text).filter((block) => {
    const certificate = parseCertificate(block);
    return certificate !== undefined && !isDueForRenewal(certificate, now);
  });
}

function newBridge({ rotation, former, key }: Authority, held: readonly string[]): readonly Material[] {
  const next = rotation?.next.certificate;
  if (!former || !key || !next || !isKnown(next) || held.some((block) => standsFor(block, next))) return [];
  return [{ make: "recertified", id: "bridge", of: next, signer: { certificate: former, key }, days: authorityDays }];
}

export function withChain(certificate: Material, chain: readonly Material[]): Material {
  if (chain.length === 0) return certificate;
  return joined(isKnown(certificate) ? (splitBundle(certificate)[0] ?? "") : certificate, ...chain);
}
