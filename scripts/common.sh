# shellcheck shell=bash disable=SC2034
# Shared by the set-up scripts.

cache="${XDG_CACHE_HOME:-$HOME/.cache}/substate"

fail() {
  echo "error: $*" >&2
  exit 1
}

apt_get() {
  local as_root=()
  [ "$(id -u)" = 0 ] || as_root=(sudo)
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq "$@"
}

install_packages() {
  command -v apt-get >/dev/null || fail "install your system's equivalent of: $*"
  apt_get update
  apt_get install -y --no-install-recommends "$@"
}

has_libclang() {
  [ -n "${LIBCLANG_PATH:-}" ] || [ -n "$(find /usr/lib /usr/lib64 -maxdepth 3 -name 'libclang.so*' -print -quit 2>/dev/null)" ]
}
