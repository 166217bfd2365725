#!/usr/bin/env bash
# Installs the outside programs that some tests and benchmarks run against, into .tools/bin.
# Usage: setup-tools.sh [TOOL...]; with no names, all of them.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/common.sh

tools="$PWD/.tools"
mkdir -p "$tools/bin" "$cache"

install_geth() {
  local version=v1.17.10
  if [ ! -x "$cache/geth-$version/geth" ]; then
    command -v go >/dev/null || fail "building geth takes Go: see https://go.dev/dl"
    GOBIN="$cache/geth-$version" go install "github.com/ethereum/go-ethereum/cmd/geth@$version"
  fi
  ln -sf "$cache/geth-$version/geth" "$tools/bin/geth"
}

install_anvil() {
  local version=1.7.1 platform
  platform="$(uname | tr '[:upper:]' '[:lower:]')-$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')"
  local folder="$cache/anvil-$version"
  if [ ! -x "$folder/package/bin/anvil" ]; then
    command -v npm >/dev/null || fail "fetching anvil takes npm: see https://nodejs.org"
    mkdir -p "$folder"
    (cd "$folder" && tar -xzf "$(npm pack --silent "@foundry-rs/anvil-$platform@$version")")
    chmod +x "$folder/package/bin/anvil"
  fi
  ln -sf "$folder/package/bin/anvil" "$tools/bin/anvil"
}

# The package is only unpacked: installing it would start a service on every interface.
install_prometheus() {
  local folder="$cache/prometheus"
  if [ ! -x "$folder/usr/bin/promtool" ]; then
    apt_get update
    mkdir -p "$folder"
    (cd "$folder" && apt-get download -qq prometheus && dpkg --extract prometheus_*.deb .)
  fi
  ln -sf "$folder"/usr/bin/{prometheus,promtool} "$tools/bin"
}

install_chromedriver() {
  command -v chromedriver >/dev/null || install_packages chromium-driver fonts-dejavu-core
  ln -sf "$(command -v chromedriver)" "$tools/bin/chromedriver"
}

install_schemathesis() {
  local version=4.32.5
  local folder="$cache/schemathesis-$version"
  if [ ! -x "$folder/bin/schemathesis" ]; then
    python3 -m venv "$folder" 2>/dev/null || { install_packages python3-venv && python3 -m venv "$folder"; }
    "$folder/bin/pip" install --quiet "schemathesis==$version"
  fi
  ln -sf "$folder/bin/schemathesis" "$tools/bin/schemathesis"
}

install_time() {
  [ -x /usr/bin/time ] || install_packages time
}

[ $# -gt 0 ] || set -- geth anvil prometheus chromedriver schemathesis time
for tool in "$@"; do
  "install_$tool"
done
