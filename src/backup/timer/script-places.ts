// A place has seven functions. `send` reads the archive, which gets its name only with `commit`.

export const directoryFunctions = `
directory_list() {
  mkdir -p -- "$TO"
  [[ -w $TO ]] || fail "$TO cannot be written to"
  find "$TO/" -mindepth 1 -maxdepth 1 -type f -printf '%f\\n'
}
directory_begin() { partial=$TO/.$name.partial; need_space "$TO" "$(stat -c %s "$store")"; }
directory_send() { cat >"$partial"; sync -- "$partial"; }
directory_commit() { mv -T -- "$partial" "$TO/$name"; sync -- "$TO" 2>/dev/null || sync; }
directory_abort() { rm -f -- "$partial"; }
directory_remove() { rm -f -- "$TO/$1"; }
directory_sweep() {
  find "$TO/" -maxdepth 1 -type f -name ".$PREFIX*.partial" -mmin "+$((abandoned / 60))" -delete
}
`;

export const s3Functions = `
sha() { local sum; sum=$(sha256sum); echo "\${sum%% *}"; }
bytes() { local i; for ((i = 0; i < \${#1}; i += 2)); do printf "\\\\x\${1:i:2}"; done; }
padded() {
  local i byte key=$1
  for ((i = 0; i < 128; i += 2)); do printf -v byte %02x $((16#0\${key:i:2} ^ $2)); printf "\\\\x$byte"; done
}
# hmac HEXKEY TEXT. With builtins only, so that no key shows in an argument list.
hmac() { { padded "$1" 0x5c; bytes "$({ padded "$1" 0x36; printf %s "$2"; } | sha)"; } | sha; }
encode() {
  local i
  for ((i = 0; i < \${#1}; i++)); do
    if [[ \${1:i:1} == [A-Za-z0-9._~-] ]]; then printf %s "\${1:i:1}"; else printf %%%02X "'\${1:i:1}"; fi
  done
}
# The text of each such element of the last answer, one a line.
element() {
  { grep -o "<$1>[^<]*" "$work/answer" || true; } |
    sed "s/^<$1>//; s/&quot;/\\"/g; s/&#34;/\\"/g; s/&apos;/'/g; s/&#39;/'/g; s/&lt;/</g; s/&gt;/>/g; s/&amp;/\\\\&/g"
}

# curl's configuration for METHOD PATH QUERY SHA256 [MD5]. Old releases of curl cannot sign, or do it wrongly.
s3_sign() {
  local now scope key word headers="\${5:+content-md5;}host;x-amz-content-sha256;x-amz-date" request
  now=$(date -u +%Y%m%dT%H%M%SZ) scope=\${now%T*}/$S3_REGION/s3/aws4_request
  request=$(printf '%s\\n' "$1" "$2" "$3" \${5:+"content-md5:$5"} "host:\${S3_ORIGIN#*://}" "x-amz-content-sha256:$4" "x-amz-date:$now" '' "$headers" "$4")
  key=$(printf AWS4%s "$S3_SECRET_KEY" | od -An -v -tx1 | tr -d ' \\n')
  ((\${#key} <= 128)) || key=$(printf AWS4%s "$S3_SECRET_KEY" | sha)
  for word in \${scope//\\// } "AWS4-HMAC-SHA256"$'\\n'"$now"$'\\n'"$scope"$'\\n'"$(printf %s "$request" | sha)"; do
    key=$(hmac "$key" "$word")
  done
  for word in \${5:+"content-md5: $5"} "x-amz-date: $now" "x-amz-content-sha256: $4" \\
    "authorization: AWS4-HMAC-SHA256 Credential=$S3_ACCESS_KEY/$scope, SignedHeaders=$headers, Signature=$key"; do
    word=\${word//\\\\/\\\\\\\\}
    printf 'header = "%s"\\n' "\${word//\\"/\\\\\\"}"
  done
}

# s3 METHOD NAME QUERY [BODY [ROOT]]. QUERY is sorted and encoded. S3 may report a failure with status 200, so an answer
# must have the element ROOT.
s3() {
  local path=\${S3_BUCKET_PATH:-/} hash md5= status pause send=()
  [[ -z $2 ]] || path=$S3_BUCKET_PATH/$S3_FOLDER$2
  hash=$(sha <"\${4:-/dev/null}")
  # A bucket with Object Lock takes no part without it.
  if [[ $1 == PUT ]]; then md5=$(md5sum <"$4"); md5=$(bytes "\${md5%% *}" | base64); fi
  [[ -z \${4-} ]] || send=(--upload-file "$4")
  for pause in \${pauses-1 3 8} 0; do
    : >"$work/answer"
    status=$(s3_sign "$1" "$path" "$3" "$hash" "$md5" |
      http_proxy=$HTTP_PROXY https_proxy=$HTTPS_PROXY no_proxy=$NO_PROXY curl -q --config - --silent --show-error \\
        --globoff --connect-timeout 30 --speed-time 60 --speed-limit 1 --request "$1" "\${send[@]}" \\
        --dump-header "$work/headers" --output "$work/answer" --write-out '%{http_code}' "$S3_ORIGIN$path\${3:+?$3}") || status=none
    if [[ $status == 2?? ]] && { [[ -z \${5-} ]] || grep -qE "</$5>|<$5[^<>]*/>" "$work/answer"; }; then return; fi
    [[ $status != [34]?? || $status == 408 || $status == 429 || $(element Code) == RequestTimeout ]] || break
    sleep "$pause"
  done
  echo "$1 $TO/$2 failed with status $status" $(element Code) $(element Message) $(element Region) >&2
  return 1
}

s3_list() {
  local token= last=
  while :; do
    s3 GET '' "\${token:+continuation-token=$(encode "$token")&}delimiter=%2F&list-type=2&prefix=\${S3_FOLDER//\\//%2F}$PREFIX" '' ListBucketResult
    element Key | sed 's|.*/||'
    [[ $(element IsTruncated) == true ]] || return 0
    last=$token token=$(element NextContinuationToken)
    [[ -n $token && $token != "$last" ]] || fail 'the listing has more pages, and names no next one'
  done
}
s3_begin() {
  : >"$work/part"
  s3 POST "$name" uploads= "$work/part" InitiateMultipartUploadResult
  upload=$(encode "$(element UploadId)")
}
s3_send() {
  local number etag
  for ((number = 1; ; number++)); do
    dd of="$work/part" bs=1M count=16 iflag=fullblock status=none
    [[ -s $work/part ]] || return 0
    s3 PUT "$name" "partNumber=$number&uploadId=$upload" "$work/part"
    etag=$(tr -d '\\r' <"$work/headers" | sed -n 's/^etag: *//Ip')
    echo "<Part><PartNumber>$number</PartNumber><ETag>$etag</ETag></Part>" >>"$work/parts"
  done
}
s3_commit() {
  echo "<CompleteMultipartUpload>$(<"$work/parts")</CompleteMultipartUpload>" >"$work/part"
  s3 POST "$name" "uploadId=$upload" "$work/part" CompleteMultipartUploadResult && return
  # An earlier attempt, whose answer was lost, may have completed it.
  [[ $'\\n'$(s3_list)$'\\n' == *$'\\n'$name$'\\n'* ]]
}
s3_abort() { pauses= s3 DELETE "$name" "uploadId=$upload"; }
s3_remove() { s3 DELETE "$1" ''; }
# One page a run. Many policies do not allow it, and leave this to the bucket's lifecycle rule.
s3_sweep() {
  local i keys ids
  s3 GET '' "delimiter=%2F&prefix=\${S3_FOLDER//\\//%2F}$PREFIX&uploads=" '' ListMultipartUploadsResult 2>/dev/null || return 0
  mapfile -t keys < <(element Key | sed 's|.*/||')
  mapfile -t ids < <(element UploadId)
  for i in "\${!keys[@]}"; do
    is_own "\${keys[i]}" && (($(age_of "\${keys[i]}") > abandoned)) || continue
    s3 DELETE "\${keys[i]}" "uploadId=$(encode "\${ids[i]}")" || true
  done
}
`;
