// The shell code that runs on a host. It is the same for every host, and holds no text of the user's.

/** Marks the stages of a login. It stands in argument lists, so it marks nothing once the shell is root's. */
export const loginMarker = "kubekeel";

export type Escalation = "none" | "sudo" | "sudo-with-password";

/**
 * A POSIX script that ends in a root bash which reads standard input, or says why it cannot.
 * It has no single quote, backslash, `!` or newline, so that csh and fish pass it on just as sh does.
 */
export function loginScript(escalation: Escalation): string {
  const report = (word: string): string => `printf %s%%%s%% ${loginMarker} ${word}`;
  const giveUp = (word: string): string => `{ ${report(word)} >&2; exit 1; }`;
  // With -p, bash takes no options, functions or start-up file from the environment.
  const bash = "bash --noprofile --norc -p";
  const rootShell = `${bash} -c "${report("root")}; ${report("root")} >&2; exec ${bash} -s"`;
  const becomeRoot = (flags: string): string =>
    `command -v sudo >/dev/null || ${giveUp("no-sudo")}; ${report("sudo")} >&2; exec sudo -H ${flags} -- ${rootShell}`;
  const escalate = {
    none: giveUp("not-root"),
    sudo: becomeRoot("-n"),
    "sudo-with-password": becomeRoot(`-S -p ${loginMarker}%%password%%`),
  };
  return [
    "export LC_ALL=C PATH=$PATH:/usr/local/bin:/usr/bin:/bin",
    `command -v bash >/dev/null || ${giveUp("no-bash")}`,
    `[ "$(id -u)" = 0 ] && exec ${rootShell}`,
    escalate[escalation],
  ].join("; ");
}

/** Defines `stop GROUP`, which ends a process group: politely, then by force after two seconds. */
export const stopFunction = `
stop() {
  kill -TERM -- "-$1" || return 0
  for _ in {1..40}; do
    kill -0 -- "-$1" || return 0
    sleep 0.05
  done
  kill -KILL -- "-$1"
}`;

/**
 * What the root shell runs. A request is a line `VERB BYTES` and a script of that length:
 * - `run` starts the script, and ends both outputs with a mark that holds its status;
 * - `stop` ends that script, and answers with the mark `stopped`;
 * - `open` hands standard input and output over to the script for good. Marks go to standard error alone:
 *   the script's process group, then its status.
 */
export function serverScript(marker: string): string {
  return `
export LC_ALL=C PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
unset BASH_ENV CDPATH TMOUT
umask 022
cd /
# Descriptor 3 is the real standard error, which bash's own notices about jobs must not reach.
exec 3>&2 2>/dev/null
${stopFunction}
mark() { printf %s%%%s%% ${marker} "$1"; }
mark_both() { mark "$1"; mark "$1" >&3; }
stop_jobs() { for group in $(jobs -rp); do stop "$group"; done; }
execute() {
  "$BASH" --norc -p -euo pipefail -c 'eval "exec 4<&-; $(</dev/fd/4)"' kubekeel 3>&- 4< <(printf %s "$script")
}
run() {
  # Through pipes of its own, nothing that a script leaves behind can write into the next one's output.
  set -o pipefail
  { execute 2>&1 >&5 5>&- | cat >&3; } 5>&1 </dev/null | cat
  mark_both "$?"
}
open() {
  # Scripts may name /dev/stdin and /dev/stdout, which cannot be opened if they are sockets.
  if [[ -S /dev/stdin ]]; then exec < <(cat) > >(cat); fi
  set -m
  { mark "$BASHPID" >&3; execute 2>&3; } &
  job=$!
  # A script that neither reads nor writes would not notice that the connection is gone.
  { trap '' PIPE; while sleep 5 3>&- && mark alive >&3; do :; done; stop "$job"; } </dev/null >/dev/null &
  watcher=$!
  set +m
  wait "$job"
  status=$?
  kill -KILL -- "-$watcher"
  mark "$status" >&3
}
serve() {
  trap stop_jobs EXIT
  # A local shell gets this signal and the end of its input together, and would die in the middle of the trap above.
  trap 'stop_jobs; exit' TERM
  while read -r verb bytes && IFS= read -r -N "$bytes" script; do
    case $verb in
      run) wait; set -m; run & set +m ;;
      stop) stop_jobs; wait; mark_both stopped ;;
      open) wait; open; trap - EXIT; return ;;
    esac
  done
}
serve; exit
`;
}

/** Defines what a tunnel runs once its socket is descriptor 3. Whichever direction ends first ends the other. */
export const relayScript = `
printf +
{ cat >&3 || true; kill 0; } <&0 &
cat <&3 || true
kill 0`;
