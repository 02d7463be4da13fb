import { sh } from "../ssh/quote.ts";
import { changing } from "./files.ts";
import { ledgerPath } from "./record.ts";

/**
 * `own UNIT` is true only of a unit that kubekeel wrote: a run may have died after the record and before the unit, and
 * what it never set up is not its to delete. `empty` refuses rather than delete through a mount, which `-xdev` alone
 * would do for a bind mount from the same disk.
 */
export const teardownFunctions = `${changing}${sh`
own() { grep -qsxF "/etc/systemd/system/$1.service" ${ledgerPath}; }
halt() {
  systemctl disable --quiet "$1" 2>/dev/null || true
  stop_unit "$1"
  systemctl reset-failed "$1" 2>/dev/null || true
}
mounts_below() {
  local point top=$(realpath -m -- "$1")
  while read -r _ _ _ _ point _; do
    printf -v point %b "\${point//\\\\/\\\\0}"
    [[ $point != "$top"/* ]] || printf '%s\\0' "$point"
  done </proc/self/mountinfo | sort -rz
}
unmount_below() {
  local point
  while IFS= read -r -d '' point; do timeout 20 umount -- "$point" || umount --lazy -- "$point" || true; done < <(mounts_below "$1")
}
empty() {
  [[ -d $1 ]] || return 0
  local left=$(mounts_below "$1" | tr '\\0' ' ')
  [[ -z $left ]] || { echo "$1 was not emptied: something is mounted at $left" >&2; return 1; }
  find "$1/" -xdev -mindepth 1 -delete
  rmdir -- "$1" 2>/dev/null || true
}
# Its shims are in its unit, so this needs no working runtime.
remove_containerd() {
  local folder
  systemctl kill --signal=KILL containerd 2>/dev/null || true
  halt containerd
  for folder; do unmount_below "$folder"; done
  for folder; do empty "$folder"; done
}
`}`;
