#!/usr/bin/env bash
# Packs a binary with its completions, manual pages and licences, laid out as /usr/local is.
# Usage: dist.sh BINARY FOLDER. It prints the tarball's path.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

binary=$(realpath "$1") folder=$(realpath --canonicalize-missing "$2")
cd "$(dirname "$0")/.."

# Every Linux with glibc has these.
foreign=$(readelf --dynamic "$binary" | grep -oP 'Shared library: \[\K[^]]+' |
  grep -vE '^(lib(c|m|dl|rt|util|pthread|gcc_s)\.so|ld-linux)' || true)
[ -z "$foreign" ] || fail "the binary needs ${foreign//$'\n'/, }; build it with micromamba on the PATH"
! readelf --dynamic "$binary" | grep -E 'R(UN)?PATH' >&2 || fail "the binary looks for libraries in that folder"

name="$("$binary" --version | tr ' ' -)-$(uname -m)-linux"
root="$folder/$name"
rm -rf "$root"
install -D --strip "$binary" "$root/bin/substate"
"$binary" completions bash | install -D -m 644 /dev/stdin "$root/share/bash-completion/completions/substate"
"$binary" completions zsh | install -D -m 644 /dev/stdin "$root/share/zsh/site-functions/_substate"
"$binary" completions fish | install -D -m 644 /dev/stdin "$root/share/fish/vendor_completions.d/substate.fish"
"$binary" manual "$root/share/man/man1" >/dev/null
install -D -m 644 -t "$root/share/doc/substate" README.md CHANGELOG.md LICENSE-*
cp -r --dereference config deploy docs examples "$root/share/doc/substate"

tar -czf "$root.tar.gz" --owner=0 --group=0 --mode=a+rX -C "$folder" "$name"
echo "$root.tar.gz"
