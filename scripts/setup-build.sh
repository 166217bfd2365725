#!/usr/bin/env bash
# Installs what a build lacks, and points cargo at a prebuilt RocksDB where one can be had.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/common.sh

command -v cargo >/dev/null || fail "Rust 1.100 or later is needed: see https://rustup.rs"
command -v c++ >/dev/null || install_packages build-essential
# mcl, the library for BN254, is built with CMake, and with Clang unless the processor is x86-64.
command -v cmake >/dev/null || install_packages cmake
[ "$(uname -m)" = x86_64 ] || command -v clang++ >/dev/null || install_packages clang
if [ "$(uname)" = Linux ] && ! has_libclang; then
  install_packages libclang-dev
fi

# A folder with static libraries alone, so that no binary needs the cache in order to run.
libraries="$cache/rocksdb-11.8.1-static"

fetch_rocksdb() {
  local packages=(rocksdb=11.8.1) prefix="$libraries/packages"
  # It is built with a newer C++ library than most systems have.
  [ "$(uname)" != Linux ] || packages+=("libstdcxx-devel_linux-$(uname -m | sed 's/x86_64/64/')")
  micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${packages[@]}" &&
    find "$prefix" \( -name libstdc++.a -o -name librocksdb.a \) -exec cp {} "$libraries" \; &&
    c++ -c -O2 -fPIC scripts/snappy-overload.cc -o "$prefix/snappy-overload.o" &&
    ar rs "$libraries/librocksdb.a" "$prefix/snappy-overload.o" &&
    rm -rf "$prefix"
}

if [ ! -f "$libraries/librocksdb.a" ] && command -v micromamba >/dev/null; then
  fetch_rocksdb || rm -rf "$libraries"
fi
if [ ! -f "$libraries/librocksdb.a" ]; then
  echo "No prebuilt RocksDB (micromamba fetches one): compiling it can take most of an hour of one core." >&2
  rm -f .cargo/config.toml
  exit
fi

mkdir -p .cargo
cat >.cargo/config.toml <<CONFIG
# Written by scripts/setup-build.sh. Without this file, RocksDB is compiled from source.
[env]
ROCKSDB_LIB_DIR = "$libraries"
ROCKSDB_STATIC = "1"
CONFIG
