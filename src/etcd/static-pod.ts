// A stacked member stays kubeadm's static pod. A unit stands in front of it, so that it starts and stops like any other.

import { type MemberLayout, recordDir } from "../host/record.ts";
import { commandLine, managedNotice } from "../host/unit-file.ts";
import { sh } from "../ssh/quote.ts";
import { clientUrl } from "./layout.ts";

export interface Manifest {
  readonly metadata?: { readonly annotations?: Readonly<Record<string, string>> };
  readonly spec: {
    readonly containers: readonly PodContainer[];
    readonly volumes?: readonly { readonly name: string; readonly hostPath?: { readonly path: string } }[];
  };
}

interface PodContainer {
  readonly image?: string;
  readonly command?: readonly string[];
  readonly args?: readonly string[];
  readonly env?: readonly { readonly name: string }[];
  readonly volumeMounts?: readonly { readonly name: string; readonly mountPath: string }[];
}

/** kubeadm finds the members by this. */
export const urlAnnotation = "kubeadm.kubernetes.io/etcd.advertise-client-urls";

export const dataVolume = "etcd-data";

const placeholder = "the member's variables";

/** A stop that is killed for being slow is finished by the second command. */
export function podSections(launch: readonly string[]) {
  return {
    unit: {},
    service: {
      Type: "oneshot",
      RemainAfterExit: "yes",
      Restart: "no",
      ExecStart: commandLine(...launch),
      ExecStop: commandLine(...launch, "remove"),
      ExecStopPost: commandLine(...launch, "remove"),
    },
  };
}

/**
 * A stop parks the manifest, and a start puts it back, as kubeadm or anyone else left it. Only new settings make a new
 * manifest. A shutdown leaves it in place, so the member needs nothing but its kubelet to boot.
 */
export function podScript(member: MemberLayout, image: string): string {
  const { path = "", manifest } = member.inherited?.pod ?? {};
  const [before = "", after = ""] = JSON.stringify(
    podOf(member, image, manifest as unknown as Manifest),
    null,
    1,
  ).split(JSON.stringify(placeholder));
  return `${sh`manifest=${path} parked=${`${recordDir}/parked/${member.unit}`}
before=${managedNotice + before}
after=${after}`}
mkdir -p "$parked"

processes() {
  local comm
  for comm in $(grep -lsx etcd /proc/[0-9]*/comm); do
    [[ \${comm%/*}/ns/net -ef /proc/1/ns/net ]] && grep -qs kubepods "\${comm%/*}/cgroup" && echo "\${comm//[^0-9]}"
  done
  true
}

if [[ $1 == remove ]]; then
  [[ $(systemctl is-system-running) != stopping ]] || exit 0
  # A kubelet that has heard from no API server since its start gives up no pod, and would start this one again.
  forget() { [[ $forgotten ]] || systemctl try-restart kubelet || true; forgotten=1; }
  forgotten=
  if [[ -e $manifest ]]; then
    left=$(processes)
    mv -f "$manifest" "$parked/$(cat "$parked/current" 2>/dev/null || echo unknown).yaml"
    [[ $left ]] || forget
  fi
  while [[ $(processes) ]]; do
    ((SECONDS < 10)) || { forget; kill -s "$( ((SECONDS < 40)) && echo TERM || echo KILL)" $(processes) || true; }
    sleep 0.1
  done
  exit 0
fi

variables=
for name in "\${!ETCD_@}"; do
  value=\${!name//\\\\/\\\\\\\\}; value=\${value//\\"/\\\\\\"}; value=\${value//$'\\n'/\\\\n}; value=\${value//'$'/'$$'}
  variables+="\${variables:+, }{\\"name\\": \\"$name\\", \\"value\\": \\"$value\\"}"
done
key=$(sha256sum <<<"$before$variables$after" | cut -c -16)
if [[ -e $manifest ]]; then
  [[ -s $parked/current ]] || echo "$key" >"$parked/current"
  exit 0
fi
umask 077
mkdir -p "$ETCD_DATA_DIR" "\${manifest%/*}"
staged=\${manifest%/*}/.\${manifest##*/}.kubekeel
if [[ -e $parked/$key.yaml ]]; then cp "$parked/$key.yaml" "$staged"; else echo "$before$variables$after" >"$staged"; fi
echo "$key" >"$parked/current"
sync "$staged" "$parked/current"
mv -f "$staged" "$manifest"
`;
}

function podOf(member: MemberLayout, image: string, { metadata, spec, ...rest }: Manifest): object {
  const { dataDir } = member;
  const [etcd = {}, ...others] = spec.containers;
  const volumeMounts = etcd.volumeMounts?.map((one) =>
    one.name === dataVolume ? { ...one, mountPath: dataDir } : one,
  );
  const volumes = spec.volumes?.map((one) =>
    one.name === dataVolume ? { ...one, hostPath: { ...one.hostPath, path: dataDir } } : one,
  );
  const container = { ...etcd, image, env: [...(etcd.env ?? []), placeholder], volumeMounts };
  return {
    ...rest,
    metadata: { ...metadata, annotations: { ...metadata?.annotations, [urlAnnotation]: clientUrl(member) } },
    spec: { ...spec, containers: [container, ...others], volumes },
  };
}
