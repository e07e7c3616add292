#!/usr/bin/env bash
# The chart by itself, and as a plain dependency: the Job runs as an account that exists.
# shellcheck source=lib.sh
source "$(dirname "$0")/lib.sh"

# An account that may get ConfigMaps, and values whose template asks for the same on `values.resource`.
prepare() {
  kubectl apply -f - <<<'{"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "operator"},
    "automountServiceAccountToken": false}'
  grant configmaps
  cat >check.yaml <<'YAML'
serviceAccountName: operator
values: {resource: configmaps, password: hunter2}
customTemplate: |
  needs:
    - because: the operator reads its settings
      rules: [{apiGroups: [""], resources: [{{ values.resource }}], verbs: [get]}]
    - because: the operator reports
      feature: events
      rules: [{apiGroups: [""], resources: [events], verbs: [create]}]
YAML
}

grant() {
  kubectl create role "$1" --verb get --resource "$1"
  kubectl create rolebinding "$1" --role "$1" --serviceaccount "$NS:operator"
}

helm_a_namespace_admin_fails_on_a_gap_and_passes_once_it_is_closed() {
  prepare
  namespace_admin alice
  local install=(helm --kube-as-user alice upgrade --install "$NS" ./chart -f check.yaml --set values.resource=secrets)

  exits 1 "${install[@]}"
  says "system:serviceaccount:$NS:operator"
  says secrets
  says 'the operator reads its settings'
  never_says hunter2
  # One pod, so no retry, and no values left in the cluster outside Helm's own record.
  prints 1 kubectl get pods -o 'jsonpath={.items[*]..terminated.exitCode}'
  exits 0 kubectl get pods -o 'jsonpath={.items[*]..terminated.message}'
  says secrets
  prints '' kubectl get secrets -l app.kubernetes.io/name=rbac-preflight -o name

  grant secrets
  exits 0 "${install[@]}"
  says PASS
  nothing_is_left "$NS"
}

helm_strict_fails_on_a_warning() {
  prepare
  exits 1 helm install "$NS" ./chart -f check.yaml --set strict=true
  says events
}

helm_advisory_reports_a_gap_or_bad_input_and_passes() {
  prepare
  exits 0 helm install "$NS" ./chart -f check.yaml --set values.resource=secrets,advisory=true
  says secrets
  exits 0 helm upgrade "$NS" ./chart -f check.yaml --set serviceAccountName=absent,advisory=true
  says 'does not exist'
}

helm_a_pod_that_cannot_start_ends_at_the_deadline() {
  prepare
  exits 1 helm install "$NS" ./chart -f check.yaml --timeout 10m \
    --set serviceAccountName=absent,verifyServiceAccount=false,activeDeadlineSeconds=3
  prints DeadlineExceeded kubectl get jobs -o 'jsonpath={..conditions[?(@.type=="Failed")].reason}'
}

helm_the_packaged_chart_guards_a_parent_that_depends_on_it() {
  prepare
  mkdir -p parent/{charts,templates}
  helm package chart --destination parent/charts
  echo "{apiVersion: v2, name: parent, version: 1.0.0, dependencies: [{name: rbac-preflight, version: $VERSION}]}" >parent/Chart.yaml
  printf 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: ordinary}\n' >parent/templates/ordinary.yaml
  { echo rbac-preflight: && sed 's/^/  /' check.yaml; } >parent/values.yaml

  exits 1 helm install "$NS" ./parent --set rbac-preflight.values.resource=secrets
  says secrets
  exits 1 kubectl get configmap ordinary
  says NotFound
  exits 0 helm upgrade --install "$NS" ./parent --reset-values
  exits 0 kubectl get configmap ordinary
}

helm_the_recipe_stops_at_an_account_with_no_rights() {
  kiali_account
  exits 1 recipe hook.md 'By itself'
  says 'deployment.cluster_wide_access'
  exits 0 recipe hook.md 'After a failure'
  says clusterrolebindings
  helm uninstall preflight --namespace kiali-operator
}

run_tests "$@"
