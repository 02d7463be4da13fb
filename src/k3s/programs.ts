import { k3sBinary, k3sImages, k3sImagesName } from "../artifacts/k3s.ts";
import type { HostAction } from "../engine/host-actions.ts";
import { architectureOf, type Delivery, planDeliveries } from "../engine/program-review.ts";
import { type ProgramUpgrade, planStaging } from "../engine/program-upgrade.ts";
import type { Step } from "../engine/step.ts";
import { presentVersion } from "../host/programs.ts";
import type { K3sSpec } from "../spec/k3s.ts";
import { k3sPart } from "./layout.ts";
import type { K3sNode } from "./node.ts";

export interface Programs {
  /** They bring what is missing, and stage what is to replace something. */
  readonly steps: readonly Step<HostAction>[];
  /** For the host's turn. The binary is last, since its version speaks for both. */
  readonly upgrades: readonly ProgramUpgrade[];
}

export function reviewPrograms({ version, airgap }: K3sSpec, { host, observed, installDir, paths }: K3sNode): Programs {
  const architecture = architectureOf(observed);
  const binary = (release: string): Delivery => ({
    installation: { name: "k3s", version: release, folder: installDir },
    download: k3sBinary(release, architecture),
  });
  const images = (release: string): Delivery => ({
    installation: { name: k3sImagesName(architecture), version: release, folder: paths.images, isData: true },
    download: k3sImages(release, architecture),
  });
  const files = (airgap ? [images, binary] : [binary]).map((of) => ({
    of,
    from: presentVersion(observed, of(version).installation.name) ?? version,
  }));
  const upgrades = files.filter(({ from }) => from !== version).map(({ of, from }) => ({ from, ...of(version) }));
  const repairs = planDeliveries(
    observed,
    k3sPart,
    files.map(({ of, from }) => of(from)),
  );
  return { steps: [...repairs, ...planStaging(host, k3sPart, upgrades)], upgrades };
}
