#!/usr/bin/env bash
# The commands of docs/gitops.md.
# shellcheck source=../shell/lib.sh
source "$(dirname "$0")/../shell/lib.sh"

test_an_application_fails_until_it_has_its_grant() {
  kubectl create namespace shop --dry-run=client -o yaml | kubectl apply -f -
  exits 1 recipe gitops.md 'Check an install'
  says shop:deployer
  exits 0 recipe gitops.md 'Grant what it requires'
  eventually exits 0 recipe gitops.md 'Check an install'
  exits 0 rbac-preflight check --from examples/gitops/application.yaml --manifests rendered.yaml --action install,upgrade,uninstall

  exits 1 recipe gitops.md 'The same chart under Flux'
  says shop:flux
}

run_tests "$@"
