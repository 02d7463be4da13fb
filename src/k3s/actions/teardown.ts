import { markPath } from "../../host/files.ts";
import { type K3sLayout, marks, replacedDir } from "../../host/record.ts";
import { mustRun } from "../../host/script.ts";
import { teardownFunctions } from "../../host/teardown.ts";
import { unitPath } from "../../host/unit-file.ts";
import { podTracesScript } from "../../kubernetes/teardown.ts";
import { sh } from "../../ssh/quote.ts";
import type { Connection } from "../../ssh/types.ts";
import { bootstrapPath, k3sPart, nodePasswordPath, pathsOf } from "../layout.ts";

export interface Removal {
  readonly k3s: K3sLayout;
  /** The datastore is moved aside, not deleted. */
  readonly keepsData?: boolean;
}

/** Those that k3s itself writes among the manifests. */
const packaged = ["ccm", "coredns", "local-storage", "rolebindings", "runtimes", "traefik", "gateway-api-crd"];

/**
 * Each shim runs from the data directory, and is the ancestor of its pod's processes. The shims are in the unit and the
 * pods are not, so they are listed before the unit is killed. The slice has those that start meanwhile, if systemd is
 * the cgroup driver; merely stopping it would wait 90 s for each that ignores SIGTERM.
 */
export const killWithPods = `
systemctl disable --quiet "$unit" 2>/dev/null || true
family() { local child; echo "$1"; for child in $(cat /proc/"$1"/task/*/children 2>/dev/null); do family "$child"; done; }
doomed=
for shim in "$data"/data/*/bin/containerd-shim*; do
  for process in /proc/[0-9]*; do [[ ! $process/exe -ef $shim ]] || doomed+=" $(family "\${process##*/}")"; done
done
systemctl kill --signal=KILL "$unit" 2>/dev/null || true
[[ -z $doomed ]] || kill -KILL $doomed 2>/dev/null || true
halt "$unit"
systemctl kill --signal=KILL kubepods.slice 2>/dev/null || true
systemctl stop kubepods.slice 2>/dev/null || true
`;

/**
 * Stops k3s and its pods, and deletes what k3s has made. Volumes in `storage`, k3s's snapshots, and the images, manifests
 * and templates that someone else put in its folders all stay.
 */
export async function removeK3s(connection: Connection, { k3s, keepsData = false }: Removal): Promise<void> {
  const { unit, dataDir, podSubnet } = k3s;
  const paths = pathsOf(k3s);
  const adopted = [unitPath(unit), k3s.configFile, paths.environment, paths.token, paths.agentToken];
  const start = sh`
own ${unit} || exit 0
unit=${unit} data=${dataDir} etcd=${paths.etcdDir} keeps=${String(keepsData)}
# k3s brings its own iptables, for hosts that have none.
PATH+=:$data/data/current/bin:$data/data/current/bin/aux
`;
  const state = sh`
unmount_below "$data/agent"
for entry in "$data/data" "$data"/agent/* "$data"/server/{tls,tls-*,cred,etc,static,manifests/metrics-server}; do
  case $entry in "$data"/agent/images | "$data"/agent/etc) continue ;; esac
  if [[ -d $entry ]]; then empty "$entry"; else rm -f -- "$entry"; fi
done
[[ ! -d $data/agent/etc ]] || find "$data/agent/etc/" -xdev ! -type d ! -name '*.tmpl' -delete
if $keeps; then
  set_aside "$etcd/member" removed
else
  # One rename takes the data away, so a kill never leaves half a store that etcd might start on.
  empty "$etcd/member.reset"
  [[ ! -d $etcd/member ]] || mv -T -- "$etcd/member" "$etcd/member.reset"
  for folder in "$etcd" "$etcd"-{tmp,old-*} "$data"/server/{tls,cred}.removed-*; do empty "$folder"; done
  rm -f -- ${paths.sqlite}{,-wal,-shm}{,.removed-*} ${paths.sqlite}.migrated
fi
rm -f -- "$etcd"/{name,config,tombstone} "$data"/server/{token,node-token,agent-token,kine.sock} "$data"/agent/images/.cache.json
rm -f -- ${[nodePasswordPath, "/etc/rancher/k3s/k3s.yaml", bootstrapPath, ...packaged.map((name) => `${paths.manifests}/${name}.yaml`)]}
find "$data"/{agent,server} /etc/rancher/node -xdev -depth -type d -empty -delete 2>/dev/null || true
rmdir -- "$data" 2>/dev/null || true
# The other tool's files hold the token, and would be put back.
[[ ! -e ${markPath(marks.inherited(k3sPart))} ]] || rm -f -- ${adopted.map((path) => replacedDir + path)}
`;
  await mustRun(
    connection,
    `remove ${unit}`,
    teardownFunctions + start + killWithPods + podTracesScript(podSubnet, ["/run/k3s"]) + state,
  );
}
