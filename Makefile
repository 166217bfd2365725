.PHONY: demo build test lint licenses audit check-install tools bench setup

# Builds the program, and runs it on a generated chain.
demo: setup
	cargo run --release --locked -- demo

build: setup
	cargo build --release --locked

# Tests that need ../shared or one of the tools below show as ignored without them.
test: setup
	cargo test --workspace --locked

lint: setup
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --locked -- --deny warnings
	# Without the two packages that turn on the feature `temporal`.
	cargo clippy --workspace --exclude substate-tests --exclude substate-bench --all-targets --locked -- --deny warnings
	cargo check --workspace --all-targets --locked
	cargo fmt --manifest-path benches/baseline/Cargo.toml --check
	cargo fmt --manifest-path fuzz/Cargo.toml --check
	cargo clippy --manifest-path benches/baseline/Cargo.toml --target-dir target --locked -- --deny warnings
	cargo clippy --manifest-path fuzz/Cargo.toml --target-dir target --locked -- --deny warnings
	scripts/setup-tools.sh linters
	npm run --silent lint
	shellcheck --external-sources .ci/run scripts/*.sh
	test -z "$$(gofmt -l tests/peer)" && go -C tests/peer vet .

licenses:
	scripts/setup-tools.sh deny
	.tools/bin/cargo-deny --locked --log-level error check licenses sources

# This fetches RustSec's database from GitHub.
audit: licenses
	.tools/bin/cargo-deny --locked check advisories

check-install: setup
	scripts/check-install.sh

# The outside programs that tests run against.
tools:
	scripts/setup-tools.sh

# Chosen suites: make bench SUITES="replay latency"
bench: setup
	scripts/setup-tools.sh geth peer anvil forge solc temporal weed time
	cargo build --release --locked -p substate-cli -p substate-bench
	cargo build --release --manifest-path benches/baseline/Cargo.toml
	target/release/substate-bench $(SUITES)

setup:
	@scripts/setup-build.sh
