import type { Variables } from "../../inventory/types.ts";

/** The fields of a static pod that adoption looks into. The others are carried along. */
export interface PodManifest {
  readonly metadata?: { readonly name?: string; readonly labels?: Variables; readonly annotations?: Variables };
  readonly spec?: {
    readonly containers?: readonly PodContainer[];
    readonly initContainers?: readonly PodContainer[];
    readonly volumes?: readonly PodVolume[];
  };
}

export type PodVolume = { readonly name: string; readonly hostPath?: { readonly path: string } };

export type PodMount = { readonly name: string; readonly mountPath: string; readonly readOnly?: boolean };

export type PodContainer = {
  readonly name?: string;
  readonly image?: string;
  readonly command?: readonly string[];
  readonly args?: readonly string[];
  readonly volumeMounts?: readonly PodMount[];
};

export function hostPathsOf({ spec }: PodManifest): readonly string[] {
  return (spec?.volumes ?? []).flatMap(({ hostPath }) => hostPath?.path.replace(/\/$/, "") ?? []);
}

export function mountsOf({ spec }: PodManifest): readonly { readonly mount: PodMount; readonly volume: PodVolume }[] {
  return (spec?.containers?.[0]?.volumeMounts ?? []).map((mount) => ({
    mount,
    volume: spec?.volumes?.find(({ name }) => name === mount.name) ?? { name: mount.name },
  }));
}

/** Without the program's own name. */
export function wordsOf({ spec }: PodManifest): readonly string[] {
  return spec?.containers?.[0]?.command?.slice(1) ?? [];
}
