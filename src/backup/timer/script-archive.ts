import { checkEtcdSnapshot } from "../../etcd/snapshot.ts";
import { copySqlite } from "../../k3s/actions/snapshot.ts";

/** Writes the entries that `format.ts` describes. */
export const archiveFunctions = `
# A member that has lost its quorum would still give a snapshot, of stale data. So a read through the leader comes first.
save_etcd() {
  local status revision hashed utility=$TOOLS/etcdutl staged=etcd.db
  export "\${!ETCDCTL_@}"
  "$TOOLS/etcdctl" --command-timeout=20s get --keys-only health >/dev/null || fail 'the member is down, or has no quorum'
  status=$("$TOOLS/etcdctl" --command-timeout=20s endpoint status -w json)
  revision=$(number revision "$status")
  need_space . "$(number dbSize "$status")"
  # An idle cluster may be compacted right up to its revision, and then has no hash to give. Nor has etcd 3.2.
  if hashed=$("$TOOLS/etcdctl" --command-timeout=10m endpoint hashkv --rev "$revision" -w json 2>&1); then
    hashed=",\\"hash\\":$(number hash "$hashed"),\\"compactRevision\\":$(number compact_revision "$hashed")"
  else
    [[ $hashed == *'has been compacted'* || $hashed == *'unknown flag'* ]] || fail "$hashed"
    hashed=
  fi
  quietly timeout 1h "$TOOLS/etcdctl" snapshot save "$staged"
${checkEtcdSnapshot.trim()}
  [[ -x $utility ]] || utility=$TOOLS/etcdctl
  quietly "$utility" snapshot status "$staged"
  [[ $status =~ \\"version\\":\\"([0-9A-Za-z.+-]+)\\" ]]
  store=$staged versions="\\"etcd\\":\\"\${BASH_REMATCH[1]}\\"\${VERSIONS:+,$VERSIONS}"
  summary="\\"kind\\":\\"etcd\\",\\"revision\\":$revision$hashed"
}
save_sqlite() {
  local source=$SQLITE staged=sqlite.tar
  need_space . $((2 * $(stat -c %s "$source")))
  (
${copySqlite.trim()}
    trap 'rm -rf -- "$copy"' EXIT
  )
  store=$staged versions=$VERSIONS summary='"kind":"sqlite"'
}
# etcd leaves out a field that is zero.
number() { if [[ $2 =~ \\"$1\\":(-?[0-9]+) ]]; then echo "\${BASH_REMATCH[1]}"; else echo 0; fi; }

# Into the folder $1: the record, this host's own secrets, and those that apply keeps here.
gather() {
  local glob globs path
  mkdir -p "$1/secrets"
  cp -- "$record" "$1/record.json"
  [[ -z $COPIES ]] || cp -r -t "$1" -- "$COPIES/record.json" "$COPIES/secrets"
  read -ra globs <<<"$SECRETS"
  for glob in "\${globs[@]}"; do
    mkdir -p "$1/secrets/\${glob%%:*}"
    for path in \${glob#*:}; do
      [[ ! -f $path || ! \${path##*/} =~ ^[A-Za-z0-9][A-Za-z0-9_.+~@=,:-]{0,119}$ ]] || cp -t "$1/secrets/\${glob%%:*}" -- "$path"
    done
  done
  for path in $NEEDED; do
    [[ -s $1/secrets/$path || -s $1/secrets/$path.age ]] || fail "the secret $path is missing: run kubekeel apply"
  done
}

# Leaves the archive's entries in the current folder, and their names in order in $entries.
pack() {
  local entry files= sum
  gather .
  "save_$STORE"
  gather ../again
  [[ $(sha256sum secrets/*/*) == "$(cd ../again; sha256sum secrets/*/*)" ]] || fail 'the keys changed during the snapshot'
  printf '%s\\n' "$format_line" >format
  entries=(format record.json secrets/*/* "$store")
  for entry in "\${entries[@]}"; do
    sum=$(sha256sum <"$entry")
    files+="\${files:+,}{\\"name\\":\\"$entry\\",\\"size\\":$(stat -c %s "$entry"),\\"sha256\\":\\"\${sum%% *}\\"}"
  done
  printf '{"format":%s,"created":"%s",%s,"versions":{%s},"store":{%s},"files":[%s]}\\n' \\
    "\${format_line##* }" "$(time_of "$name")" "$ORIGIN" "$versions" "$summary" "$files" >manifest.json
  entries+=(manifest.json)
}
seal() {
  local recipient flags=()
  for recipient in $RECIPIENTS; do flags+=(-r "$recipient"); done
  if [[ -n $RECIPIENTS ]]; then age "\${flags[@]}"; else cat; fi
}
`;
