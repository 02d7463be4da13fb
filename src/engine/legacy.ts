// An adopted service runs on the files that another tool wrote, until kubekeel has a reason to restart it.

import { createHash } from "node:crypto";
import type { Problem } from "../errors.ts";
import { marks } from "../host/record.ts";
import type { HostState } from "../host/state.ts";
import type { Variables } from "../inventory/types.ts";
import type { Strings } from "../spec/cluster.ts";
import type { Inheritance } from "../spec/inheritance.ts";
import { type FileReview, reviewFiles, type WantedFile } from "./wanted-files.ts";

/** What one part of a host (etcd, a node, k3s) brings into the records. */
export interface Legacy extends Omit<Inheritance, "settings"> {
  /** What runs, under the names of kubekeel's settings. Null for one that is unset. */
  readonly settings: Variables;
  /** Of those, the ones that say who the host is, which no new host may copy. */
  readonly ownSettings?: readonly string[];
  /** The paths that count as kubekeel's from now on. What is there is copied to `replaced/`. */
  readonly claims?: readonly string[];
  /** The services whose files stay as they are. */
  readonly services?: readonly string[];
  /** The parts of the cluster that have run. */
  readonly formed?: readonly string[];
  /** More marks for this host, by name. */
  readonly marks?: Strings;
  /** Why it cannot be taken over. */
  readonly obstacles?: readonly Problem[];
}

/** The files of one service, which are replaced all together or not at all. */
export interface ServiceFiles {
  readonly service: string;
  readonly wanted: readonly WantedFile[];
}

/** What a service's mark holds while `adopt` plans. */
export const undigested = "pending";

export function legacyDigest({ files, links }: HostState, wanted: readonly WantedFile[]): string {
  const rows = wanted.map((file) =>
    "linkTo" in file ? [file.path, file.linkTo, links.get(file.path)] : [file.path, file.content, files.get(file.path)],
  );
  return createHash("sha256").update(JSON.stringify(rows)).digest("hex");
}

/** Whether the files are still the other tool's, and the inventory still asks for what they did at adoption. */
export function isAsAdopted(host: HostState, { service, wanted }: ServiceFiles): boolean {
  const noted = host.facts.marks.get(marks.inherited(service));
  return noted !== undefined && (noted === undigested || noted === legacyDigest(host, wanted));
}

export function reviewService(host: HostState, files: ServiceFiles, unwanted: readonly string[] = []): FileReview {
  return isAsAdopted(host, files) ? reviewFiles(host, []) : reviewFiles(host, files.wanted, unwanted);
}

export function cannotAdopt(host: string, cause: string, fix = "see kubekeel's docs/other-tools.md"): Problem {
  return { code: "adoption-refused", host, cause, fix };
}
