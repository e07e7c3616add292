# docs/testing.md says what each target needs.
export PATH := $(CURDIR)/.tools/lint/bin:$(PATH)
SHELL_SCRIPTS = $(shell grep -rlE '^.!/usr/bin/env bash|^. shellcheck shell=' .ci scripts tests $(wildcard benches))

.PHONY: demo test test-full test-node lint lint-format lint-rust lint-library lint-shell lint-chart lint-workflows bench tools

demo: tools
	cargo build --locked
	scripts/demo

# Many tests mostly wait, for a server or for a deadline, so more of them run at once than a small machine has cores.
test: tools
	RUST_TEST_THREADS=$${RUST_TEST_THREADS:-6} cargo test --locked --no-fail-fast

test-full: tools
	tests/run-full

test-node: tools
	tests/node/run

# One target for each linter, so that `make --keep-going lint` shows what all of them find.
lint: lint-format lint-rust lint-library lint-shell lint-chart lint-workflows

lint-format:
	cargo fmt --check

lint-rust:
	cargo clippy --locked --all-targets -- -D warnings

# As an operator builds it, without the command line.
lint-library:
	cargo check --locked --no-default-features --examples

lint-shell:
	shellcheck --external-sources --source-path=SCRIPTDIR $(SHELL_SCRIPTS)

lint-chart: tools
	.tools/helm3/bin/helm lint --strict --quiet chart --set template=kiali,serviceAccountName=kiali-operator
	.tools/k8s/bin/helm lint --strict --quiet chart --set template=kiali,serviceAccountName=kiali-operator

lint-workflows:
	actionlint .github/workflows/*.yaml

bench: tools
	cargo bench --locked

tools:
	@scripts/tools
