// A manifest or configuration file that kubekeel read once, at adoption. No plan shows it, and others may still edit it.

import { createHash } from "node:crypto";
import { parse } from "yaml";
import { etcdVersionOfImage } from "../../artifacts/versions.ts";
import type { ObservedHost } from "../../engine/observed-host.ts";
import type { Reader } from "../../engine/recognition.ts";
import type { Problem } from "../../errors.ts";
import type { MemberLayout } from "../../host/record.ts";
import type { HostState } from "../../host/state.ts";
import { managedNotice } from "../../host/unit-file.ts";
import type { MemberOrigin } from "../../spec/inheritance/etcd.ts";
import { hasForeignUnit } from "../found-setup.ts";

const digestOf = (text: string): string => createHash("sha256").update(text).digest("hex");

export function sourceOf(reader: Reader, path: string | undefined): MemberOrigin["source"] {
  const text = reader.text(path);
  return path && text !== undefined ? { path, digest: digestOf(text) } : undefined;
}

export function warnOfEditedSources(host: ObservedHost): readonly Problem[] {
  return host.layout.members.flatMap((member): readonly Problem[] => {
    const { pod, origin } = member.inherited ?? {};
    const path = pod?.path ?? (hasForeignUnit(host, member) ? origin?.source?.path : undefined);
    const text = path && host.files.get(path);
    if (!text || text.startsWith(managedNotice) || digestOf(text) === origin?.source?.digest) return [];
    return [
      {
        code: "inventory-differs",
        host: host.name,
        cause: `${path} was edited without kubekeel, whose next change of ${member.name} goes by the inventory and by what it adopted`,
        fix: "put what should stay in the inventory: etcd_version, etcd_extra_vars",
      },
    ];
  });
}

/** The release that the member's static pod names, which `kubeadm upgrade` may have raised. */
export function versionOfPod({ files }: HostState, { inherited }: MemberLayout): string | undefined {
  try {
    const { image } = parse(files.get(inherited?.pod?.path ?? "") ?? "").spec.containers[0];
    return etcdVersionOfImage(image);
  } catch {
    return undefined;
  }
}
