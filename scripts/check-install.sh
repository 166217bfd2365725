#!/usr/bin/env bash
# Installs the last commit as a user would, from git and from its packages. RocksDB is built from source
# unless ROCKSDB_LIB_DIR is set. Each binary must run the demo and serve the web page from an empty folder.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/common.sh

repository=$PWD work=$(mktemp -d) server=
trap '[ -z "$server" ] || kill "$server"; rm -rf "$work"' EXIT
# Both installs share one build of RocksDB.
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$repository/target/install}
# cargo takes checkouts and packages to be unchanged, and would link an earlier commit's crates.
rm -rf "$CARGO_TARGET_DIR"/release/.fingerprint/substate-*

try() {
  cd "$(mktemp -d -p "$work")"
  "$1/bin/substate" demo
  "$1/bin/substate" serve --archive substate-demo/archive --listen 127.0.0.1:0 >log &
  server=$!
  until url=$(grep -o 'http://.*' log); do
    kill -0 "$server" || fail "the server did not start"
    sleep 0.1
  done
  for path in / /web/main.js /web/editor/view.js /v1/archive; do curl --silent --fail --output /dev/null "$url$path"; done
  kill "$server" && wait "$server"
  server=
}

# Outside the repository, whose .cargo/config.toml may point at a prebuilt RocksDB.
cd "$work"
cargo install --locked --git "file://$repository" --root "$work/from-git" substate-cli
try "$work/from-git"

"$repository/scripts/package.sh" "$work/packed"
mkdir -p "$work/packages/.cargo"
cd "$work/packages"
echo '[patch.crates-io]' >.cargo/config.toml
for package in "$work"/packed/package/*.crate; do
  tar -xzf "$package"
  folder=$(basename "$package" .crate)
  [[ $folder == substate-cli-* ]] || echo "${folder%-*} = { path = '$PWD/$folder' }" >>.cargo/config.toml
done
cd substate-cli-*
grep --quiet '^lto = "fat"' Cargo.toml || fail "the package would be built without LTO"
cargo update --quiet --workspace
cargo install --locked --path . --root "$work/from-packages"
try "$work/from-packages"
