#!/usr/bin/env bash
# Writes the last commit's crates, as a registry takes them, to FOLDER/package.
set -euo pipefail
folder=$(realpath --canonicalize-missing "$1") clone=$(mktemp -d)
trap 'rm -rf "$clone"' EXIT
git clone --quiet "$(dirname "$0")/.." "$clone"
cd "$clone"

# A package leaves its workspace's profile behind, and a member that has its own draws a warning from every build.
printf '\n%s\n' "$(sed -n '/^\[profile.release\]/,/^$/p' Cargo.toml)" >>crates/cli/Cargo.toml
cargo package --locked --no-verify --allow-dirty --target-dir "$folder" --workspace --exclude=substate-{bench,examples,tests}
