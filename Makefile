.PHONY: demo build install dist tuned test lint licenses audit check-install tools bench setup

# The demo and the tests name the same packages, so that they share one build of the dependencies.
# Temporal's SDK is compiled only where its server is installed.
PACKAGES := --locked --workspace \
	$(if $(wildcard .tools/bin/temporal),--features substate-tests/temporal,--exclude substate-cluster)

# Builds the program quickly, and runs it on a generated chain.
demo: setup
	cargo build $(PACKAGES) --bin substate
	target/debug/substate demo

# The optimised program, as target/release/substate. With the cluster: make build FEATURES=temporal
build: setup
	cargo build --release --locked --features "$(FEATURES)"

# A tarball for any Linux with as new a glibc as this machine's.
dist: build
	scripts/dist.sh target/release/substate target/dist

# The same files in ~/.local, or in another place: make install PREFIX=/usr/local
PREFIX ?= $(HOME)/.local
install: build
	mkdir -p "$(PREFIX)"
	tar -xzf "$$(scripts/dist.sh target/release/substate target/dist)" --strip-components=1 --no-overwrite-dir -C "$(PREFIX)"

# The program with profile-guided optimisation. To train on real blocks too: make tuned BUNDLES="a.json b.json"
tuned: setup
	scripts/build-tuned.sh $(BUNDLES)

# Tests that need ../shared or one of the tools below show as ignored without them.
# Chosen tests: make test ONLY="--test suite fuzz::"
test: setup
	cargo test $(PACKAGES) $(ONLY)

lint: setup
	cargo fmt --all --check
	# rustfmt does not follow the modules that a macro declares.
	rustfmt --check --edition 2024 crates/jobs/src/studies/*.rs crates/jobs/src/studies/*/mod.rs
	cargo clippy --workspace --all-targets --all-features --locked -- --deny warnings
	cargo check --workspace --all-targets --locked
	cargo fmt --manifest-path benches/baseline/Cargo.toml --check
	cargo fmt --manifest-path fuzz/Cargo.toml --check
	cargo clippy --manifest-path benches/baseline/Cargo.toml --target-dir target --locked --no-default-features -- --deny warnings
	# Nothing is linked, so mcl need not be compiled a second time.
	CMAKE=true cargo clippy --manifest-path fuzz/Cargo.toml --target-dir target --locked -- --deny warnings
	scripts/setup-tools.sh linters
	npm run --silent lint
	node deploy/grafana/dashboard.mjs | diff - deploy/grafana/dashboards/substate.json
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
	scripts/setup-tools.sh geth peer anvil cast forge solc openzeppelin temporal weed time m4
	cargo build --release --locked -p substate-cli -p substate-bench --features substate-cli/temporal
	cargo build --release --manifest-path benches/baseline/Cargo.toml
	target/release/substate-bench $(SUITES)

setup:
	@scripts/setup-build.sh
