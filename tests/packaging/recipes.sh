#!/usr/bin/env bash
# The manual's commands that need no node, and the demo.
# shellcheck source=../shell/lib.sh
source "$(dirname "$0")/../shell/lib.sh"

helm_ci_checks_a_chart_against_its_values_with_no_cluster() {
  export KUBECONFIG=/dev/null
  exits 0 recipe ci.md 'The operator, with no cluster'
  grep -q '<testsuite' rbac.xml
  echo 'ingress: true' >examples/widget-operator/values-ingress.yaml
  exits 1 recipe ci.md 'The operator, with no cluster'
  says ingresses
}

helm_ci_checks_the_installer() {
  namespace widgets
  helm dependency build examples/widget-operator
  exits 0 recipe ci.md 'The installer, before Helm'
  grep -q '"runs"' rbac.sarif
}

helm_the_readme_runs_as_written() {
  local commands
  commands=$(snippet ../README.md Run sh)
  kiali_account
  # Each command finds a gap, since neither ServiceAccount has any rights. The exit code is the last one's.
  exits 1 bash -c "$commands"
  [[ $OUTPUT == *FAIL*"rbac.create is false"*FAIL*kiali-operator* ]] || fail "not both failures"
  prints $'ClusterRole\nClusterRoleBinding' sed -n 's/^kind: //p' fix.yaml
}

test_a_bundle_is_checked_with_no_cluster() {
  exits 0 recipe olm.md 'Check the bundle in CI'
  sed -i '/resources: \[leases\]/d' examples/olm-bundle/manifests/*.clusterserviceversion.yaml
  exits 1 recipe olm.md 'Check the bundle in CI'
  says leases
}

test_the_demo_shows_a_gap_and_then_a_pass() {
  exits 0 "$ROOT/scripts/demo"
  [[ $OUTPUT == *FAIL*PASS* ]] || fail "no failure followed by a pass"
}

run_tests "$@"
