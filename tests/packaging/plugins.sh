#!/usr/bin/env bash
# The program as a Helm plugin and as a kubectl plugin.
# shellcheck source=../shell/lib.sh
source "$(dirname "$0")/../shell/lib.sh"

small_chart() {
  mkdir -p small/templates
  echo '{apiVersion: v2, name: small, version: 1.0.0}' >small/Chart.yaml
  printf 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: small}\n' >small/templates/small.yaml
}

helm_the_plugin_checks_a_command_and_its_fix_lets_it_through() {
  recipe install.md 'Helm plugin'
  small_chart
  namespace "$NS-other"
  # Helm keeps its global flags from a plugin and passes them on as variables.
  local command=(install small ./small --namespace "$NS-other" --kube-as-user bob)

  exits 1 helm preflight "${command[@]}"
  says bob
  says configmaps
  says "$NS-other"
  exits 1 bash -c 'RBAC_PREFLIGHT_OUTPUT=fix helm preflight "$@" >fix.yaml' bash "${command[@]}"
  kubectl apply -f fix.yaml
  exits 0 helm preflight "${command[@]}"
  prints '' helm list --short --namespace "$NS-other"
  exits 0 helm "${command[@]}"
}

helm_the_plugin_follows_the_context_flag() {
  recipe install.md 'Helm plugin'
  small_chart
  kubectl config rename-context "$(kubectl config current-context)" chosen
  kubectl config unset current-context
  mv kubeconfig elsewhere
  exits 0 helm preflight install small ./small --kubeconfig elsewhere --kube-context chosen
  says PASS
}

test_kubectl_runs_it_as_a_plugin() {
  cp "$(command -v rbac-preflight)" bin
  recipe install.md 'kubectl plugin'
  kubectl create configmap small --dry-run=client -o yaml >small.yaml
  exits 1 kubectl rbac-preflight check --manifests small.yaml --as bob
  says configmaps
  exits 0 kubectl rbac-preflight check --manifests small.yaml
}

test_bash_accepts_the_completions() {
  exits 0 bash -c "$(snippet install.md Completions sh)"$'\n''complete -p rbac-preflight'
}

run_tests "$@"
