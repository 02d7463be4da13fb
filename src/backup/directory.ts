import { readdir, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { chunksOf } from "../artifacts/chunks.ts";
import { failing, writeWhole } from "../artifacts/whole-file.ts";
import { abandonedAfterMs } from "./names.ts";
import type { Place, StoredFile } from "./place.ts";

export function directoryPlace(folder: string): Place {
  return {
    label: folder,
    isRemote: false,
    list: async () => (await filesIn(folder)).map(({ name, size }) => ({ name, size })),

    async *read(name) {
      try {
        yield* chunksOf(join(folder, name));
      } catch (error) {
        failing("read", join(folder, name))(error);
      }
    },

    write: (name, chunks) => writeWhole(join(folder, name), chunks),

    remove: (name) => rm(join(folder, name), { force: true }).catch(failing("removed", join(folder, name))),

    async sweep(isOwn) {
      for (const { name, modified } of await filesIn(folder)) {
        const meant = /^\.(.+)\.partial$/.exec(name)?.[1];
        if (meant && isOwn(meant) && Date.now() - modified > abandonedAfterMs) await this.remove(name);
      }
    },
  };
}

async function filesIn(folder: string): Promise<readonly (StoredFile & { readonly modified: number })[]> {
  const names = await readdir(folder).catch(failing("listed", folder));
  const files = names.map(async (name) => {
    // Another writer may have pruned it meanwhile.
    const found = await stat(join(folder, name)).catch(() => undefined);
    return found?.isFile() ? [{ name, size: found.size, modified: found.mtimeMs }] : [];
  });
  return (await Promise.all(files)).flat();
}
