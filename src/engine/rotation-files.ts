import type { PairPaths } from "../host/record.ts";
import type { Authority } from "../pki/authority.ts";
import type { Phase } from "../pki/rotation.ts";
import { authorityFiles } from "./pair-files.ts";
import type { WantedFile } from "./wanted-files.ts";

export interface RotationFiles {
  readonly wanted: readonly WantedFile[];
  readonly unwanted: readonly string[];
}

export function stageFile(path: string, phase: Phase): WantedFile {
  return { path, kind: "certificate", content: `${phase}\n`, note: `the rotation's phase is ${phase}` };
}

/** What a key holder keeps during a rotation, and loses after it. The stage goes first, so it never outlives the rest. */
export function rotationFiles(
  phase: Phase | undefined,
  stagePath: string,
  paths: readonly string[],
  files: readonly WantedFile[],
): RotationFiles {
  return phase
    ? { wanted: [...files, stageFile(stagePath, phase)], unwanted: [] }
    : { wanted: [], unwanted: [stagePath, ...paths] };
}

/** The next CA's pair, and the stage. */
export function successorFiles({ rotation }: Authority, stagePath: string, paths: PairPaths): RotationFiles {
  const files = rotation ? authorityFiles(paths, { label: "", ...rotation.next }, []) : [];
  return rotationFiles(rotation?.phase, stagePath, Object.values(paths), files);
}
