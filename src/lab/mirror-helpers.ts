/** Shell functions for the mirror's recipes. A recipe's result is a tree `files`, and a list `versions`. */
export const mirrorHelpers = String.raw`
mkdir -p "$out/files/images"
: >"$out/versions"

# from_debian DIR SUITE PACKAGES: the packages and their libraries, as a root that chroot can run them in.
from_debian() {
  mmdebstrap --quiet --variant=extract --include="$3" "$2" "$PWD/$1" "$debian"
  for dir in lib lib64; do [[ -e $1/$dir ]] || ln -s "usr/$dir" "$1/$dir"; done
  rm -rf "./$1"/{usr/share,var,dev,etc/apt}
}

# from_conda DIR PACKAGE...
from_conda() {
  local prefix=$PWD/$1
  shift
  micromamba create --quiet --yes --no-deps --override-channels --channel conda-forge --prefix "$prefix" "$@"
}

# version_of ROOT PROGRAM FLAG
version_of() { chroot "$@" 2>&1 | grep -oE '[0-9]+\.[0-9]+\.[0-9]+' | sed -n 1p; }

# provides VARIABLE VERSION: what an inventory must say to get these files.
provides() { echo "$1 $2" >>"$out/versions"; }

# publish URL_WITHOUT_SCHEME <FILE
publish() {
  mkdir -p "$(dirname "$out/files/$1")"
  tee "$out/files/$1" | sha256sum | cut -d' ' -f1 >"$out/files/$1.sha256"
}

# add_busybox ROOT
add_busybox() {
  [[ -d busybox-package ]] || from_debian busybox-package trixie busybox-static
  install -D busybox-package/usr/bin/busybox "$1/bin/busybox"
  for applet in $("$1/bin/busybox" --list | grep -vx busybox); do ln -s busybox "$1/bin/$applet"; done
  install -d -m 1777 "$1/tmp"
}

# image NAME:TAG ENTRYPOINT_JSON ROOT [PROGRAM...]: one layer, with the programs in /usr/local/bin.
image() {
  local name=$1 entrypoint=$2 root=$3 digest
  shift 3
  mkdir image
  cp --archive --link "$root" image/root
  if (($#)); then install -D -t image/root/usr/local/bin "$@"; fi
  digest=$(tar -C image/root -c . | tee image/layer.tar | sha256sum | cut -d' ' -f1)
  cat >image/config.json <<END
{"architecture": "$arch", "os": "linux", "rootfs": {"type": "layers", "diff_ids": ["sha256:$digest"]},
 "config": {"Entrypoint": $entrypoint, "Env": ["PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"]}}
END
  cat >image/manifest.json <<END
[{"Config": "config.json", "RepoTags": ["$name"], "Layers": ["layer.tar"]}]
END
  tar -C image -c manifest.json config.json layer.tar | publish "images/$(basename "$name" | tr : _).tar"
  rm -rf image
}
`;
