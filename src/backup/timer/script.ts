import { markPath } from "../../host/files.ts";
import { marks, recordPath } from "../../host/record.ts";
import { managedNotice } from "../../host/unit-file.ts";
import { sh } from "../../ssh/quote.ts";
import { formatLine } from "../format.ts";
import { abandonedAfterMs, clockSlackMs } from "../names.ts";
import { backupDir, lastBackupPath, noteFormat } from "../note.ts";
import { timerPaths } from "./layout.ts";
import { archiveFunctions } from "./script-archive.ts";
import { directoryFunctions, s3Functions } from "./script-places.ts";

const preamble = sh`# Takes a backup, checks it, ships it and prunes the old ones.
#   --if-due  only if the place has none that is younger than the interval
#   --check   only tries the place and the recipients
set -euo pipefail
shopt -s inherit_errexit nullglob
umask 077
export LC_ALL=C PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
home=${backupDir} last=${lastBackupPath} failure=${timerPaths.failure} record=${recordPath}
halted=${markPath(marks.halted)} reviving=${markPath(marks.reviving)} rotating=${markPath(marks.rotating)}
format_line=${formatLine.trim()} note_format=${noteFormat} abandoned=${abandonedAfterMs / 1000} slack=${clockSlackMs / 1000}
source ${timerPaths.settings}
source ${timerPaths.credentials}
`;

const main = `
fail() { echo "$*" >&2; exit 1; }
quietly() { "$@" >"$work/said" 2>&1 || { tail -n 5 "$work/said" >&2; return 1; }; }
need_space() {
  local need=$(($2 / 1048576 + 256)) free
  free=$(($(df -m --output=avail -- "$1" | tail -n 1)))
  ((free >= need)) || fail "No space left on device: $(realpath -- "$1") has $free MB free, and needs $need"
}

is_own() { [[ $1 == "$PREFIX"* && \${1#"$PREFIX"} =~ ^[0-9]{8}T[0-9]{6}\\.[0-9]{3}Z\\.tar(\\.age)?$ ]]; }
time_of() { local t=\${1#"$PREFIX"}; echo "\${t:0:4}-\${t:4:2}-\${t:6:5}:\${t:11:2}:\${t:13:7}"; }
age_of() { local at; at=$(date -d "$(time_of "$1")" +%s 2>/dev/null) || at=0; echo $(($(date +%s) - at)); }
# This cluster's, the newest first.
backups() { local one; "\${place}_list" | while IFS= read -r one; do ! is_own "$one" || echo "$one"; done | sort -r; }

note() {
  printf '{"format":%s,"name":"%s","place":%s,"created":"%s"}\\n' "$note_format" "$1" "$LABEL" "$(time_of "$1")" >"$work/note"
  [[ -e $last && $(<"$last") == "$(<"$work/note")" ]] || mv -- "$work/note" "$last"
}
# A backup from the future, which a wrong clock has named, must neither hold off the real ones nor push them out.
stop_unless_due() {
  local all one age
  [[ $mode == --if-due ]] || return 0
  all=$(backups)
  for one in $all; do
    age=$(age_of "$one")
    ((age > -slack)) || continue
    ((age < INTERVAL)) || return 0
    note "$one"
    exit 0
  done
}
prune() {
  local all one kept=1
  all=$(backups)
  for one in $all; do
    [[ -n $KEEP && $one != "$name" ]] && (($(age_of "$one") > -slack)) || continue
    ((++kept <= KEEP)) || "\${place}_remove" "$one"
  done
  "\${place}_sweep"
}

back_up() {
  set -e
  if [[ $mode == --check ]]; then backups >/dev/null; seal </dev/null >/dev/null; return; fi
  stop_unless_due
  name=$PREFIX$(date -u +%Y%m%dT%H%M%S.%3NZ).tar\${RECIPIENTS:+.age}
  mkdir "$work/entries"; cd "$work/entries"
  pack
  [[ ! -e $rotating ]] || fail 'a rotation began during the snapshot'
  "\${place}_begin"
  trap '"\${place}_abort" &>/dev/null || true' EXIT
  tar --format=gnu --owner=0 --group=0 --numeric-owner -cf - -- "\${entries[@]}" | seal | "\${place}_send"
  # Another member may have been quicker, and a twin would push an older backup out.
  stop_unless_due
  "\${place}_commit"
  trap - EXIT
  note "$name"
  echo "stored $TO/$name"
  prune
}

finish() {
  if [[ $mode == --check ]]; then :
  elif [[ $status == 0 ]]; then rm -f -- "$failure"
  else { date -u +%FT%TZ; tail -n 10 "$work/log"; [[ -n $status ]] || echo 'it was stopped'; } >"$failure"
  fi
  rm -rf -- "$work"
}

mode=\${1-} status=
[[ $mode =~ ^(|--if-due|--check)$ ]] || fail "usage: bash $0 [--if-due | --check]"
mkdir -p "$home"
# The timer does not queue behind a run by hand.
exec 9>"$home/lock"
if [[ $mode == --if-due ]]; then flock --nonblock 9 || exit 0; elif [[ $mode != --check ]]; then flock 9; fi
if [[ $mode != --check && (-e $halted || -e $reviving || -e $rotating) ]]; then
  [[ $mode == --if-due ]] || fail 'the cluster is being restored or recovered, or its credentials rotated: finish that first'
  exit 0
fi
work=$home/work
[[ $mode != --check ]] || work=$home/check
rm -rf -- "$work"; mkdir "$work"
if [[ $TO == s3://* ]]; then place=s3; else place=directory; fi
trap finish EXIT
set +e
back_up 2>&1 | tee "$work/log" >&2
status=\${PIPESTATUS[0]}
exit "$status"
`;

/** The same on every host: what differs is in the two files that it reads. */
export const timerScript = managedNotice + preamble + directoryFunctions + s3Functions + archiveFunctions + main;
