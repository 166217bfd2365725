#!/usr/bin/env bash
# Installs the outside programs that some tests and benchmarks run against, into .tools/bin.
# Usage: setup-tools.sh [TOOL...]; with no names, all of them.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/common.sh

tools="$PWD/.tools"
mkdir -p "$tools/bin" "$cache"

install_from_geth() {
  local name=$1 version=v1.17.12
  if [ ! -x "$cache/geth-$version/$name" ]; then
    command -v go >/dev/null || fail "building $name takes Go 1.27: see https://go.dev/dl"
    GOBIN="$cache/geth-$version" go install "github.com/ethereum/go-ethereum/cmd/$name@$version"
  fi
  ln -sf "$cache/geth-$version/$name" "$tools/bin/$name"
}

install_geth() { install_from_geth geth; }
install_evm() { install_from_geth evm; }

# The cross-check against go-ethereum's EVM. Go's own cache makes a second build quick.
install_peer() {
  command -v go >/dev/null || fail "building tests/peer takes Go 1.27: see https://go.dev/dl"
  go -C tests/peer build -o "$tools/bin/peer" .
}

install_foundry() {
  local name=$1 version=1.7.1 platform
  platform="$(uname | tr '[:upper:]' '[:lower:]')-$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')"
  local folder="$cache/$name-$version"
  if [ ! -x "$folder/package/bin/$name" ]; then
    command -v npm >/dev/null || fail "fetching $name takes Node.js 26: see https://nodejs.org"
    mkdir -p "$folder"
    (cd "$folder" && tar -xzf "$(npm pack --silent "@foundry-rs/$name-$platform@$version")")
    chmod +x "$folder/package/bin/$name"
  fi
  ln -sf "$folder/package/bin/$name" "$tools/bin/$name"
}

install_anvil() { install_foundry anvil; }
install_cast() { install_foundry cast; }
install_forge() { install_foundry forge; }

install_solc() {
  local folder="$cache/solc-0.8.39"
  [ -d "$folder/node_modules/solc" ] || npm install --silent --no-audit --no-fund --prefix "$folder" solc@0.8.39
  install scripts/solc.mjs "$folder/solc.mjs"
  ln -sf "$folder/solc.mjs" "$tools/bin/solc"
}

# ethers and viem, each as one module that a page can import.
install_libraries() {
  local folder="$cache/ethers-6.17.0-viem-2.58.14" name
  if [ ! -f "$folder/bundles/viem.js" ]; then
    npm install --silent --no-audit --no-fund --prefix "$folder" ethers@6.17.0 viem@2.58.14 esbuild@0.28.2
    for name in ethers viem; do
      (cd "$folder" && echo "export * from '$name'" | npx esbuild --bundle --format=esm --log-level=error --outfile="bundles/$name.js")
    done
  fi
  ln -sfn "$folder/bundles" "$tools/bin/libraries"
}

# The contracts that tests/protocols builds on, as a node_modules folder.
install_openzeppelin() {
  local folder="$cache/openzeppelin-5.7.0"
  [ -d "$folder/node_modules/@openzeppelin" ] || npm install --silent --no-audit --no-fund --prefix "$folder" @openzeppelin/contracts@5.7.0
  ln -sfn "$folder/node_modules" "$tools/bin/openzeppelin"
}

# Hardhat, as a node_modules folder. With a solc beside it, it downloads no compiler.
install_hardhat() {
  local folder="$cache/hardhat-3.18.0"
  [ -d "$folder/node_modules/hardhat" ] || npm install --silent --no-audit --no-fund --prefix "$folder" hardhat@3.18.0 solc@0.8.39
  ln -sfn "$folder/node_modules" "$tools/bin/hardhat"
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

install_from_pypi() {
  local name=$1 package=$2
  local folder="$cache/${package/==/-}"
  if [ ! -x "$folder/bin/$name" ]; then
    python3 -m venv "$folder" 2>/dev/null || { install_packages python3-venv && python3 -m venv "$folder"; }
    "$folder/bin/pip" install --quiet "$package"
  fi
  ln -sf "$folder/bin/$name" "$tools/bin/$name"
}

install_schemathesis() { install_from_pypi schemathesis schemathesis==4.32.5; }
install_vyper() { install_from_pypi vyper vyper==0.4.3; }
install_duckdb() { install_from_pypi duckdb duckdb-cli==2.0.1; }

install_from_conda() {
  local program=$1 package=$2 version=$3
  local folder="$cache/$package-$version"
  if [ ! -x "$folder/bin/$program" ]; then
    command -v micromamba >/dev/null || fail "fetching $package takes micromamba: see https://mamba.readthedocs.io"
    micromamba create --yes --quiet --prefix "$folder" --override-channels --channel conda-forge "$package=$version"
  fi
  ln -sf "$folder/bin/$program" "$tools/bin/$program"
}

install_temporal() { install_from_conda temporal temporalio-cli 1.7.0; }
install_deny() { install_from_conda cargo-deny cargo-deny 0.19.0; }
install_weed() { install_from_conda weed seaweedfs 4.18; }

install_compose() {
  install_from_conda docker-compose docker-compose 5.5.1
  mv "$tools/bin/docker-compose" "$tools/bin/compose"
}

install_systemd() {
  command -v systemd-analyze >/dev/null || install_packages systemd
  ln -sf "$(command -v systemd-analyze)" "$tools/bin/systemd"
}

install_openssl() {
  command -v openssl >/dev/null || install_packages openssl
  ln -sf "$(command -v openssl)" "$tools/bin/openssl"
}

install_linters() {
  command -v shellcheck >/dev/null || install_packages shellcheck
  npm install --silent --no-package-lock --no-audit --no-fund
}

install_jq() {
  command -v jq >/dev/null || install_packages jq
  ln -sf "$(command -v jq)" "$tools/bin/jq"
}

# For GMP, which the benchmarks' evm2 uses.
install_m4() {
  command -v m4 >/dev/null || install_packages m4
}

install_time() {
  [ -x /usr/bin/time ] || install_packages time
}

[ $# -gt 0 ] || set -- geth evm peer duckdb anvil cast forge solc vyper libraries openzeppelin hardhat prometheus chromedriver schemathesis temporal weed time jq compose systemd openssl
for tool in "$@"; do
  "install_$tool"
done
