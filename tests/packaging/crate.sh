#!/usr/bin/env bash
# The crate as a stranger installs it, and the one version that everything carries.
# shellcheck source=../shell/lib.sh
source "$(dirname "$0")/../shell/lib.sh"

TARGET=${CARGO_TARGET_DIR:-$ROOT/target}
# As in .cargo/config.toml, which does not apply outside the checkout. Without it the TLS library is built twice more.
export AWS_LC_SYS_NO_JITTER_ENTROPY=1

# Shares the checkout's compiled dependencies. The override gives the program itself another fingerprint, so that it
# is really compiled from the sources under test.
cargo_install() {
  # The build replaces the checkout's binary, which the next one puts back.
  trap 'cargo build --locked --manifest-path "$ROOT/Cargo.toml"' EXIT
  exits 0 cargo install --debug --locked --root installed --target-dir "$TARGET" \
    --config profile.dev.package.rbac-preflight.debug-assertions=false "$@"
  says 'Compiling rbac-preflight'
}

the_installed_binary_does_the_main_job() {
  kiali_account
  exits 1 installed/bin/rbac-preflight check --template kiali --values examples/kiali.yaml \
    --as system:serviceaccount:kiali-operator:kiali-operator
  says deployment.cluster_wide_access
}

test_the_packaged_crate_installs() {
  cargo package --locked --no-verify --allow-dirty --manifest-path "$ROOT/Cargo.toml" --target-dir packaged
  tar --touch -xf "packaged/package/rbac-preflight-$VERSION.crate"
  cargo_install --path "rbac-preflight-$VERSION"
  rm -r "rbac-preflight-$VERSION"
  the_installed_binary_does_the_main_job
}

test_a_git_url_installs() {
  # A repository of the working tree, so that uncommitted changes are tested too.
  git init --quiet --bare repository
  local git=(git --git-dir "$PWD/repository" --work-tree "$ROOT" -c user.name=test -c user.email=test@example.com)
  "${git[@]}" add --all
  "${git[@]}" commit --quiet --no-gpg-sign --message snapshot
  cargo_install --git "file://$PWD/repository" rbac-preflight
  the_installed_binary_does_the_main_job
}

test_everything_carries_the_crates_version() {
  cd "$ROOT"
  prints "rbac-preflight $VERSION" rbac-preflight --version
  prints "$VERSION"$'\n'"$VERSION" sed -nE 's/^(version|appVersion): //p' chart/Chart.yaml
  prints "$VERSION" sed -n 's/^version: //p' helm-plugin/plugin.yaml
  prints "$VERSION" sed -n 's/^    version: //p' examples/widget-operator/Chart.yaml
  prints "$VERSION" sed -nE 's/.*image\.version="(.*)".*/\1/p' Dockerfile
  prints "$VERSION" sort -u <(grep -rhoP '(rbac|helm)-preflight[:-]\K[0-9]+\.[0-9]+\.[0-9]+' docs examples)
}

run_tests "$@"
