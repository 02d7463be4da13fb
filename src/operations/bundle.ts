import { createHash } from "node:crypto";
import { resolve } from "node:path";
import { type BundleIndex, bundleFormat } from "../artifacts/bundle/format.ts";
import { packBundle } from "../artifacts/bundle/pack.ts";
import { type Architecture, architectureNames } from "../artifacts/catalogue.ts";
import { type Chunks, gathered } from "../artifacts/chunks.ts";
import { writeWhole } from "../artifacts/whole-file.ts";
import { gatherBundle } from "../cluster/bundle/gather.ts";
import { surveyForBundle } from "../cluster/bundle/survey.ts";
import { KubekeelError } from "../errors.ts";
import type { PlanOptions } from "./options.ts";
import { refuseLimit, withFleet } from "./session.ts";

export interface BundleOptions extends Omit<PlanOptions, "prune"> {
  /** The file to write or replace. Default: `NAME.bundle.tar`, after the cluster. */
  readonly out?: string;
  /** Every host's files for each of these. Default: the hosts are asked. */
  readonly architectures?: readonly Architecture[];
}

export interface CreatedBundle extends BundleIndex {
  readonly location: string;
  readonly size: number;
  readonly sha256: string;
}

/** Writes one archive of all that the inventory's hosts would be given, for `mirror`. It changes no host. */
export function bundle(options: BundleOptions): Promise<CreatedBundle> {
  return withFleet(options, async (fleet) => {
    const { cwd = ".", out = `${fleet.source.name}.bundle.tar`, architectures: stated = [] } = options;
    refuseLimit(fleet, "bundle");
    refuseUnknown(stated);
    const survey = await surveyForBundle(fleet, stated);
    const { spec, platformsOf } = survey;
    if (spec.k3s && !spec.k3s.airgap) {
      const cause = "k3s's images are left out, and the nodes will pull them from a registry";
      fleet.emit({ type: "warning", problem: { code: "bundle-incomplete", cause, fix: "set `k3s_airgap: true`" } });
    }

    const sources = await gatherBundle(fleet, survey);
    const architectures = spec.hosts.flatMap(({ name }) => platformsOf(name)).map(({ architecture }) => architecture);
    const index: BundleIndex = {
      format: bundleFormat,
      cluster: spec.name,
      created: new Date().toISOString(),
      architectures: [...new Set(architectures)].sort(),
      files: [...sources.keys()],
    };
    const hash = createHash("sha256");
    let size = 0;
    async function* watched(): Chunks {
      for await (const chunk of gathered(packBundle(index, (file) => sources.get(file) ?? ""))) {
        fleet.signal.throwIfAborted();
        hash.update(chunk);
        size += chunk.length;
        yield chunk;
      }
    }
    const location = resolve(cwd, out);
    await writeWhole(location, watched(), { isPublic: true });
    return { ...index, location, size, sha256: hash.digest("hex") };
  });
}

function refuseUnknown(architectures: readonly string[]): void {
  const unknown = architectures.find((one) => !architectureNames.some((name) => name === one));
  if (unknown === undefined) return;
  const fix = `give ${architectureNames.join(" or ")}`;
  throw new KubekeelError({ code: "usage", cause: `${JSON.stringify(unknown)} is no supported architecture`, fix });
}
