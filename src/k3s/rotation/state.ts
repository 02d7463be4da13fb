import { KubekeelError } from "../../errors.ts";
import { recordDir } from "../../host/record.ts";
import type { HostState } from "../../host/state.ts";

/** On every server, for as long as a rotation is under way. It holds the new tokens, so only root reads it. */
export const k3sRotationPath = `${recordDir}/k3s-rotation`;

/** The CAs under `server/tls` that each name stands for. */
export const authorityFiles = {
  "etcd-ca": ["etcd/server-ca", "etcd/peer-ca"],
  ca: ["server-ca", "client-ca"],
  "front-proxy-ca": ["request-header-ca"],
} as const;

/** In the order in which they are rotated. */
export const secretNames = ["agent-token", "token", "service-account-key", "encryption-key"] as const;

export type AuthorityName = keyof typeof authorityFiles;
export type SecretName = (typeof secretNames)[number];
export type RotationName = AuthorityName | SecretName;

export interface K3sRotation {
  readonly format: 1;
  readonly command: "certs rotate-ca" | "tokens rotate";
  readonly names: readonly RotationName[];
  readonly dropsOld: boolean;
  /** How many of its moves have been made. The restarts that a move calls for are owed before it counts. */
  readonly done: number;
  /** k3s may be in the middle of the next move, which a server's restart would wreck. */
  readonly isMoving?: boolean;
  /** All is done, but for putting back what was loosened meanwhile. */
  readonly isClosing: boolean;
  readonly secrets: Readonly<Partial<Record<SecretName, string>>>;
  /** The fingerprint that each CA had, by its file. */
  readonly former: Readonly<Record<string, string | undefined>>;
}

export function authoritiesAmong(names: readonly RotationName[]): readonly string[] {
  return Object.entries(authorityFiles).flatMap(([name, files]) => (names.some((one) => one === name) ? files : []));
}

/** The furthest that any server has noted. */
export function rotationOn(servers: readonly Pick<HostState, "name" | "files">[]): K3sRotation | undefined {
  const progress = ({ done, isMoving, isClosing, dropsOld }: K3sRotation): number =>
    done + (isMoving ? 0.5 : 0) + Number(isClosing) + Number(dropsOld);
  return servers.flatMap(parseRotation).sort((a, b) => progress(b) - progress(a))[0];
}

function parseRotation({ name: host, files }: Pick<HostState, "name" | "files">): readonly K3sRotation[] {
  const text = files.get(k3sRotationPath);
  if (text === undefined) return [];
  try {
    const rotation: K3sRotation = JSON.parse(text);
    if (rotation.format === 1 && Array.isArray(rotation.names) && rotation.secrets && rotation.former)
      return [rotation];
  } catch {
    // The parser's message would quote the tokens.
  }
  throw new KubekeelError({
    code: "record-unreadable",
    host,
    at: { file: k3sRotationPath },
    cause: "the note of a rotation is damaged, or from a newer kubekeel",
    fix: "upgrade kubekeel, or copy that file from another server",
  });
}
