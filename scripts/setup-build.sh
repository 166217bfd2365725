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

# Compiling RocksDB takes about 20 CPU-minutes for each cargo profile.
rocksdb="$cache/rocksdb-11.8.1"
if [ ! -d "$rocksdb/lib" ] && command -v micromamba >/dev/null; then
  micromamba create --yes --quiet --prefix "$rocksdb" --channel conda-forge rocksdb=11.8.1 || rm -rf "$rocksdb"
fi
if [ ! -d "$rocksdb/lib" ]; then
  echo "No prebuilt RocksDB (micromamba fetches one): it is compiled from source, in about 20 CPU-minutes." >&2
  rm -f .cargo/config.toml
  exit
fi

mkdir -p .cargo
cat >.cargo/config.toml <<CONFIG
# Written by scripts/setup-build.sh. Without this file, RocksDB is compiled from source.
[env]
ROCKSDB_LIB_DIR = "$rocksdb/lib"

[build]
rustflags = ["-C", "link-arg=-Wl,-rpath,$rocksdb/lib"]
rustdocflags = ["-C", "link-arg=-Wl,-rpath,$rocksdb/lib"]
CONFIG
