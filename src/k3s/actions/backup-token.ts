import { KubekeelError } from "../../errors.ts";
import { snapshotDir } from "../../etcd/layout.ts";
import type { StoreSource } from "../../etcd/rebuild-actions.ts";
import { bootstrapKey } from "../tokens.ts";

export interface TokenTrial {
  readonly source: StoreSource;
  readonly name: string;
  readonly password: string;
}

/** etcd and SQLite both keep their keys as plain text, so the database need not be opened. */
export async function checkBackupToken({ source, name, password }: TokenTrial, signal?: AbortSignal): Promise<void> {
  const key = bootstrapKey(password);
  let seen = Buffer.alloc(0);
  for await (const chunk of source.chunks()) {
    signal?.throwIfAborted();
    seen = Buffer.concat([seen.subarray(-key.length), chunk]);
    if (seen.includes(key)) return;
  }
  throw new KubekeelError({
    code: "secret-conflict",
    at: { file: name },
    cause: "k3s's token does not open it: it is from before a rotation of the token, or of another cluster",
    fix: `put the token of its day in the inventory; former ones are in ${snapshotDir}/k3s-ID.token and k3s-ID.token.~N~, beside the snapshots`,
  });
}
