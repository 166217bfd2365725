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
# The first binary only counts, so its link need not optimise. The counts of main.rs then do not fit.
cat >"$work/rustc" <<'WRAPPER'
#!/bin/sh
case "$CARGO_BIN_NAME$PROFILE_FLAG" in
  substate-Cprofile-generate=*) exec "$@" "$PROFILE_FLAG" -Copt-level=0 ;;
  substate-Cprofile-use=*) exec "$@" "$PROFILE_FLAG" -Cllvm-args=-no-pgo-warn-mismatch ;;
  *) exec "$@" "$PROFILE_FLAG" ;;
esac
WRAPPER
chmod +x "$work/rustc"
build() {
  # Cargo does not see the flag, and would take the last build for this one.
  cargo clean --quiet --release --workspace
  PROFILE_FLAG=$1 RUSTC_WORKSPACE_WRAPPER=$work/rustc cargo build --release --locked
}

build "-Cprofile-generate=$work/counts"
substate=$(realpath "${CARGO_TARGET_DIR:-target}/release/substate")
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
    "$substate" fork --archive "$archive" --to amsterdam
    # A finding gives status 1.
    "$substate" fuzz --archive "$archive" --top 5 --executions 5000 || [ $? = 1 ]
    "$substate" verify --archive "$archive"
    "$substate" compact --archive "$archive"
  done
) >/dev/null

"$profdata" merge --output "$work/merged.profdata" "$work/counts"
build "-Cprofile-use=$work/merged.profdata"
