#!/usr/bin/env bash
# Builds target/release/substate with profile-guided optimisation, which takes two builds.
# Usage: build-tuned.sh [BUNDLE...]. It trains on a generated chain, and on the blocks given.
set -euo pipefail
bundles=()
for bundle; do bundles+=("$(realpath "$bundle")"); done
cd "$(dirname "$0")/.."

rustup component add llvm-tools
profdata=$(rustc --print target-libdir)/../bin/llvm-profdata
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# The EVM is generic, and so is compiled within our crates. The dependencies need no second build.
cat >"$work/rustc" <<'WRAPPER'
#!/bin/sh
exec "$@" "$PROFILE_FLAG"
WRAPPER
chmod +x "$work/rustc"
build() {
  cargo clean --quiet --release --workspace
  PROFILE_FLAG=$1 RUSTC_WORKSPACE_WRAPPER=$work/rustc cargo build --release --locked
}

build "-Cprofile-generate=$work/counts"
substate=$PWD/target/release/substate
(
  cd "$work"
  "$substate" demo
  if [ ${#bundles[@]} -gt 0 ]; then
    "$substate" record --archive given "${bundles[@]}"
    "$substate" replay --archive given --repeat 10
  fi
  # Code that the training does not reach would be optimised for size.
  for archive in substate-demo/archive given; do
    [ -d "$archive" ] || continue
    "$substate" profile --archive "$archive"
    "$substate" deadcode --archive "$archive"
    "$substate" fork --archive "$archive" --to osaka
  done
) >/dev/null

"$profdata" merge --output "$work/merged.profdata" "$work/counts"
build "-Cprofile-use=$work/merged.profdata"
