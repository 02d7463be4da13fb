#!/usr/bin/env bash
# Installs what the tests, the demo and the benchmarks need, and builds the command. What is there is left alone.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

tools=$PWD/node_modules/.cache/tools
PATH=$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/sbin:$PWD/node_modules/.bin

# Each command, and the Debian package that has it.
declare -A debian_packages=(
  [age]=age
  [curl]=curl
  [gpg]=gpg
  [ip]=iproute2
  [mmdebstrap]=mmdebstrap
  [modprobe]=kmod
  [openssl]=openssl
  [ssh]=openssh-client
  [sshd]=openssh-server
)

say() { echo "setup: $*" >&2; }

fail() {
  say "$@"
  exit 1
}

has() { command -v "$1" >/dev/null; }

# Under sudo, what lands in the checkout should still be its owner's.
as_owner() {
  if [[ ${SUDO_USER:-root} != root && $(stat -c %U .) == "$SUDO_USER" ]]; then
    runuser -u "$SUDO_USER" -- env -u npm_config_cache -u npm_config_userconfig "PATH=$PATH" "$@"
  else
    "$@"
  fi
}

# Comes first, so that nothing is installed in vain.
require_root() {
  local instead="The unit tests need neither Linux nor root: npm ci && npm run test:unit"
  [[ $(uname -s) == Linux ]] || fail "the lab needs Linux. $instead"
  ((EUID == 0)) || fail "the lab needs root, to make namespaces and mounts. Run:

  sudo env \"PATH=\$PATH\" npm run ${npm_lifecycle_event:-test}

$instead"
}

# npm lists what it has installed in the lock file's own format. Packages for other platforms are optional.
node_packages_are_current() {
  [[ -e node_modules/.package-lock.json ]] && node --input-type=commonjs --eval '
    const installed = require("./node_modules/.package-lock.json").packages;
    const isMissing = ([path, { version, optional }]) =>
      path !== "" && (path in installed ? installed[path].version !== version : !optional);
    process.exitCode = Object.entries(require("./package-lock.json").packages).some(isMissing) ? 1 : 0;'
}

install_node_packages() {
  node_packages_are_current && return
  say "installing npm packages"
  as_owner npm ci --include=dev --no-audit --no-fund
}

install_debian_packages() {
  local command missing=()
  for command in "${!debian_packages[@]}"; do
    has "$command" || missing+=("${debian_packages[$command]}")
  done
  # Ubuntu lacks it, and the lab's hosts are Debian.
  [[ -e /usr/share/keyrings/debian-archive-keyring.gpg ]] || missing+=(debian-archive-keyring)
  ((${#missing[@]})) || return 0

  has apt-get || fail "install this system's counterparts of the Debian packages: ${missing[*]}"
  say "installing ${missing[*]}"
  apt-get update -qq
  if [[ " ${missing[*]} " == *" openssh-server "* ]] && has systemctl; then
    # Tests start an sshd of their own, on loopback. The machine is not to listen, now or after a reboot.
    say "masking ssh.service and ssh.socket; \`systemctl unmask\` undoes that"
    systemctl --quiet mask ssh.service ssh.socket
  fi
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# It fetches Kubernetes, Ansible, Helm and SeaweedFS from conda-forge. npm's scripts find it among their own commands.
install_micromamba() {
  has micromamba && return
  local releases=https://github.com/mamba-org/micromamba-releases/releases
  local url program=node_modules/.bin/micromamba
  url=$releases/latest/download/micromamba-linux-$(uname -m | sed s/x86_64/64/)
  say "installing micromamba"
  curl -fsSL "$url" -o "$program.part" &&
    [[ $(sha256sum <"$program.part" | cut -c 1-64) == "$(curl -fsSL "$url.sha256" | cut -c 1-64)" ]] ||
    fail "could not download micromamba. It is a single file: take it from $releases
and install it as /usr/local/bin/micromamba."
  chmod +x "$program.part"
  mv "$program.part" "$program"
}

# install_tool NAME CONDA_PACKAGE
install_tool() {
  local prefix=$tools/$1
  # An environment cannot be moved, so the mark of a finished one says where it was made.
  [[ $(cat "$prefix/.installed" 2>/dev/null) == "$prefix" ]] && return
  say "installing $2 from conda-forge"
  rm -rf "$prefix"
  as_owner micromamba create --quiet --yes --override-channels --channel conda-forge --prefix "$prefix" "$2" ||
    fail "could not install $2"
  echo "$prefix" >"$prefix/.installed"
}

# Unpacked, not installed: the package would start a registry on this machine.
unpack_registry() {
  local prefix=$tools/docker-registry
  [[ -x $prefix/usr/bin/docker-registry ]] && return
  say "unpacking docker-registry"
  as_owner mkdir -p "$prefix"
  (
    cd "$prefix"
    apt-get download -qq docker-registry 2>/dev/null || { apt-get update -qq && apt-get download -qq docker-registry; }
    as_owner dpkg-deb --extract ./*.deb .
    rm ./*.deb
  )
}

build() {
  local sources=(src package.json package-lock.json tsconfig.json tsdown.config.ts scripts/licenses.ts)
  [[ -e dist/cli.js && -z $(find "${sources[@]}" -newer dist/cli.js -print -quit) ]] && return
  say "building"
  as_owner npm run --silent build -- --log-level warn
}

require_root
install_node_packages
install_debian_packages
install_micromamba
if [[ ${npm_lifecycle_event:-} != demo ]]; then
  install_tool ansible ansible-core
  install_tool helm kubernetes-helm
  install_tool seaweedfs seaweedfs
  unpack_registry
fi
build
